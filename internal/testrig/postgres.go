package testrig

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"
)

// postgresSettings make a small server. Without fsync it still survives its own crash, though not the machine's.
var postgresSettings = []string{
	"listen_addresses='127.0.0.1'", "unix_socket_directories=''", "fsync=off",
	"max_connections=500", "shared_buffers=32MB", "dynamic_shared_memory_type=mmap",
}

// Postgres is a PostgreSQL server on loopback.
type Postgres struct {
	Addr     string // host:port
	URL      string // Of its superuser, with the password. It has a query, so more parameters follow an &.
	Password string

	bin, dir string
	own      bool // It belongs to one test.
	// janitor is a shell that stops the server and removes its files once its input is
	// closed, which also happens when the test process ends, however it ends.
	janitor *exec.Cmd
	dismiss io.Closer
}

var sharedPostgres struct {
	once   sync.Once
	server *Postgres
	err    error
}

// SharedPostgres returns the one server of this test binary, and starts it if need be.
// A test keeps to a schema of its own. A missing program is treated as in [Need].
func SharedPostgres(t testing.TB) *Postgres {
	t.Helper()
	bin, shared := postgresPrograms(t), &sharedPostgres
	shared.once.Do(func() { shared.server, shared.err = startPostgres(t, bin, nil) })
	require.NoError(t, shared.err)
	return shared.server
}

// StartPostgres starts a server for one test, which may crash it. Settings are lines of postgresql.conf.
func StartPostgres(t testing.TB, settings ...string) *Postgres {
	t.Helper()
	p, err := startPostgres(t, postgresPrograms(t), settings)
	require.NoError(t, err)
	p.own = true
	t.Cleanup(p.remove)
	return p
}

// postgresPrograms returns the folder of the server's programs, which Debian keeps off the PATH.
func postgresPrograms(t testing.TB) string {
	t.Helper()
	Need(t, "sh")
	program := "pg_ctl"
	if _, err := exec.LookPath(program); err != nil {
		if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/pg_ctl"); len(debian) > 0 {
			program = slices.Max(debian)
		}
	}
	path, err := filepath.EvalSymlinks(Need(t, program))
	require.NoError(t, err)
	Need(t, filepath.Join(filepath.Dir(path), "postgres")) // Some client packages have pg_ctl too.
	return filepath.Dir(path)
}

func startPostgres(t testing.TB, bin string, settings []string) (_ *Postgres, err error) {
	p := &Postgres{bin: bin, Password: rand.Text()}
	if p.dir, err = serverDir(); err != nil {
		return nil, err
	}
	p.janitor = p.command("sh", "-c", `read -r _; "$0" stop -D data -m immediate; rm -rf "$1"`, filepath.Join(bin, "pg_ctl"), p.dir)
	if p.dismiss, err = p.janitor.StdinPipe(); err != nil {
		return nil, err
	}
	if err := p.janitor.Start(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			p.remove()
		}
	}()

	if err := os.WriteFile(filepath.Join(p.dir, "password"), []byte(p.Password), 0o644); err != nil {
		return nil, err
	}
	// md5 costs a connection far less than SCRAM does under the race detector.
	if err := p.run("initdb", "-D", "data", "-U", "postgres", "-A", "md5", "--pwfile", "password", "-E", "UTF8", "--no-locale", "--no-sync"); err != nil {
		return nil, err
	}
	for range 10 { // another process may take the port before PostgreSQL does
		p.Addr = freeAddr(t)
		p.URL = p.URLAt(p.Addr)
		_, port, _ := net.SplitHostPort(p.Addr)
		conf := strings.Join(slices.Concat(postgresSettings, settings, []string{"port=" + port, ""}), "\n")
		if err = os.WriteFile(filepath.Join(p.dir, "data", "postgresql.conf"), []byte(conf), 0o644); err != nil {
			break
		}
		if err = p.start(); err == nil {
			return p, nil
		}
	}
	return nil, err
}

// URLAt is the server's URL by way of a proxy or a pooler at addr.
func (p *Postgres) URLAt(addr string) string {
	return "postgres://postgres:" + p.Password + "@" + addr + "/postgres?sslmode=disable"
}

// Pool returns a new pool of connections to the server, as [PostgresPool] does.
func (p *Postgres) Pool(t testing.TB) *pgxpool.Pool {
	t.Helper()
	return PostgresPool(t, p.URL)
}

// PostgresPool returns a new pool, which is closed when the test ends.
func PostgresPool(t testing.TB, url string) *pgxpool.Pool {
	t.Helper()
	pool, err := pgxpool.New(context.Background(), url)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	return pool
}

// WriteFile puts a private file, such as a key or pg_hba.conf, into the server's data directory.
func (p *Postgres) WriteFile(t testing.TB, name string, data []byte) {
	t.Helper()
	cmd := p.command("sh", "-c", `umask 077; cat >"$0"`, filepath.Join("data", name)) // So that the server's user owns it.
	cmd.Stdin = bytes.NewReader(data)
	require.NoError(t, cmd.Run())
}

// Kill crashes the server, and waits until it is gone. It writes nothing more, not
// even the WAL in its buffers, and must recover when it starts again.
func (p *Postgres) Kill(t testing.TB) {
	t.Helper()
	require.True(t, p.own, "only a server from StartPostgres can be killed")
	if p.run("pg_ctl", "status", "-D", "data") == nil {
		require.NoError(t, p.run("pg_ctl", "stop", "-D", "data", "-m", "immediate"))
	}
}

// Restart kills the server if it runs, and starts it again on the same port and directory.
func (p *Postgres) Restart(t testing.TB) {
	t.Helper()
	p.Kill(t)
	err := p.start()
	for deadline := time.Now().Add(patience); err != nil && time.Now().Before(deadline); err = p.start() {
		time.Sleep(100 * time.Millisecond) // an outgoing connection may have borrowed the port
	}
	require.NoError(t, err)
}

func (p *Postgres) start() error {
	if err := p.run("pg_ctl", "start", "-D", "data", "-l", "log"); err != nil {
		log, _ := os.ReadFile(filepath.Join(p.dir, "log"))
		return fmt.Errorf("%w\n%s", err, log)
	}
	return nil
}

func (p *Postgres) remove() {
	_ = p.dismiss.Close()
	_ = p.janitor.Wait()
}

// run runs one of the server's programs to its end.
func (p *Postgres) run(program string, args ...string) error {
	if out, err := p.command(filepath.Join(p.bin, program), args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, out)
	}
	return nil
}

func (p *Postgres) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = p.dir, append(os.Environ(), "LC_ALL=C")
	asServerUser(cmd)
	return cmd
}
