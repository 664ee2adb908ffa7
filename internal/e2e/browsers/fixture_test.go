package browsers

import (
	"cmp"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/turnloop-go/turnloop/internal/testrig"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	testrig.ChildMain("instance", serveInstance)
	goleak.VerifyTestMain(m)
}

// instance is a server in a process of its own.
type instance struct {
	addr string
	kill func()
}

// balancer gives each request to the next of its instances.
type balancer struct {
	*http.ServeMux
	url   string
	proxy http.Handler

	mu        sync.Mutex
	instances []*instance
	requests  int
	sender    *instance // The one that got the last send.
}

func startBalancer(t *testing.T, instances ...*instance) *balancer {
	b := &balancer{ServeMux: http.NewServeMux(), instances: instances}
	transport := &http.Transport{}
	b.proxy = &httputil.ReverseProxy{Transport: transport, ErrorLog: log.New(t.Output(), "balancer: ", 0), Director: b.direct}
	b.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		// Otherwise a quick answer closes the request's body before the proxy has seen its end.
		_ = http.NewResponseController(w).EnableFullDuplex()
		b.proxy.ServeHTTP(w, r)
	})
	b.HandleFunc("/kill", func(http.ResponseWriter, *http.Request) { b.killSender() })
	server := httptest.NewServer(b)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
		transport.CloseIdleConnections()
	})
	b.url = server.URL
	return b
}

func (b *balancer) direct(r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.requests++
	next := b.instances[b.requests%len(b.instances)]
	if r.Method == http.MethodPost && (strings.HasSuffix(r.URL.Path, "/ai-sdk") || strings.HasSuffix(r.URL.Path, "/ag-ui")) {
		b.sender = next
	}
	r.URL.Scheme, r.URL.Host = "http", next.addr
}

// killSender ends, as kill -9 does, the instance that got the last send.
func (b *balancer) killSender() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.instances = slices.DeleteFunc(b.instances, func(i *instance) bool { return i == b.sender })
	b.sender.kill()
}

// startScripted serves the scripted agent from n instances. Beside /kill, its balancer
// has /gate?name=, which lets a slow reply go on, and /count?name=.
func startScripted(t *testing.T, n int) *balancer {
	server := testrig.StartRedis(t)
	rdb := server.Client(t)
	var instances []*instance
	for range n {
		child := testrig.StartChild(t, "instance", rdb.Options().Addr)
		instances = append(instances, &instance{child.Line(), child.Kill})
	}
	b := startBalancer(t, instances...)
	b.HandleFunc("/gate", func(_ http.ResponseWriter, r *http.Request) { rdb.Set(r.Context(), "gate/"+r.FormValue("name"), 1, 0) })
	b.HandleFunc("/count", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, cmp.Or(rdb.Get(r.Context(), "count/"+r.FormValue("name")).Val(), "0"))
	})
	return b
}

// runNode runs a script of testdata. It passes on none of the caller's environment, so no proxy is used.
func runNode(t *testing.T, env []string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testrig.NeedNode(t), args...)
	cmd.Dir = "testdata"
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}, env...)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}
