package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/turnloop-go/turnloop/inspector"
	"github.com/turnloop-go/turnloop/internal/location"
	"github.com/turnloop-go/turnloop/store"
)

func (a *app) inspectCommand() *cobra.Command {
	var address string
	var hosts []string
	cmd := &cobra.Command{
		Use:   "inspect",
		Short: "Serve a read-only web page on a store's sessions",
		Long: `Serve a read-only web page on a store's sessions, until Ctrl-C. The page has no
login and shows every conversation, so by default only this machine can reach it.
While it serves a file, no program can open that file to write.

` + storeHelp,
		Example: `  turnloop inspect --store sessions.db
  turnloop inspect --store redis://localhost:6379 --listen 127.0.0.1:0`,
		Args: atMost(0),
	}
	flags := a.addStoreFlags(cmd.Flags())
	cmd.Flags().StringVar(&address, "listen", "127.0.0.1:7420", "the `address` to listen on; port 0 picks a free one")
	cmd.Flags().StringArrayVar(&hosts, "allow-host", nil, "also answer to this host `name`, such as a proxy's; repeatable")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		host, port, err := net.SplitHostPort(address)
		if err == nil {
			_, err = net.LookupPort("tcp", port)
		}
		if err != nil {
			return usagef("--listen is %q, and must look like 127.0.0.1:7420", address)
		}
		return withStore(cmd.Context(), flags.location(), location.Read, func(st store.Catalog) error {
			listener, err := net.Listen("tcp", address)
			if err != nil {
				return fmt.Errorf("%w; choose another address with --listen", err)
			}
			return a.inspect(cmd.Context(), listener, st, append(hosts, host))
		})
	}
	return cmd
}

// inspect serves until ctx ends, which is no error.
func (a *app) inspect(ctx context.Context, listener net.Listener, st store.Catalog, hosts []string) error {
	defer listener.Close()
	at, err := netip.ParseAddrPort(listener.Addr().String())
	if err != nil {
		return err
	}
	local, shown := at.Addr().IsLoopback(), at.String()
	if !local {
		fmt.Fprintf(a.stderr, "Warning: %s is open to other machines, and the page has no login.\nWhoever reaches it can read every conversation.\n", at)
	}
	if at.Addr().IsUnspecified() {
		shown = fmt.Sprintf("localhost:%d", at.Port())
	}
	if err := a.printf("http://%s/\n", shown); err != nil {
		return err
	}
	fmt.Fprintln(a.stderr, "Open that address in a browser. Ctrl-C stops the inspector.")

	server := &http.Server{
		Handler:           checkHost(inspector.Handler(st), local, hosts),
		ReadHeaderTimeout: 10 * time.Second,
		BaseContext:       func(net.Listener) context.Context { return ctx },
	}
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	select {
	case err := <-served:
		return err
	case <-ctx.Done():
	}
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if server.Shutdown(closing) != nil {
		_ = server.Close() // A browser keeps spare connections open.
	}
	if err := <-served; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// checkHost refuses names that it was not given: a web site can point its own
// name at this address, and then read the page as its own. It cannot do that with
// an IP address.
func checkHost(next http.Handler, local bool, hosts []string) http.Handler {
	allowed := []string{"localhost"}
	for _, host := range hosts {
		allowed = append(allowed, hostName(host))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := hostName(r.Host)
		ip, err := netip.ParseAddr(host)
		if err == nil && (ip.IsLoopback() || !local) || host != "" && slices.Contains(allowed, host) {
			next.ServeHTTP(w, r)
			return
		}
		http.Error(w, "the inspector does not answer to this host name: start it with --allow-host NAME", http.StatusForbidden)
	})
}

func hostName(hostPort string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: hostPort}).Hostname(), "."))
}
