package testrig

import (
	"bytes"
	"context"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/turnloop-go/turnloop/internal/backoff"
)

// Proxy stands between clients and a TCP server, to count their traffic and to break it.
type Proxy struct {
	Addr string // host:port
	URL  string // redis://host:port

	target  string
	workers sync.WaitGroup

	mu      sync.Mutex
	links   map[*link]struct{}
	refuse  bool
	delay   time.Duration
	trap    *trap
	traffic Traffic
}

// Traffic is what has passed through a [Proxy].
type Traffic struct {
	Sent, Received int // bytes, as the clients see them
	// RoundTrips counts the times that a client spoke first, or after a reply.
	RoundTrips int
}

// link is one client's connection. The proxy's lock guards all below cut.
type link struct {
	cut context.CancelFunc

	waiting bool   // a request has had no reply yet
	tail    []byte // the request's last bytes, for a match that spans two reads
	trap    *trap  // set when the next reply is to be dropped
}

type trap struct {
	match   []byte
	dropped chan struct{}
}

// StartProxy forwards a free loopback port to the target address until the test ends.
func StartProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener := listen(t)
	addr := listener.Addr().String()
	p := &Proxy{Addr: addr, URL: "redis://" + addr, target: target, links: map[*link]struct{}{}}
	ctx, cancel := context.WithCancel(context.Background())
	p.workers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.workers.Go(func() { p.serve(ctx, client) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		cancel()
		p.workers.Wait()
	})
	return p
}

// Client returns a new Redis client that goes through the proxy, and is closed when the test ends.
func (p *Proxy) Client(t testing.TB) *redis.Client { return newClient(t, &redis.Options{Addr: p.Addr}) }

// Cut closes every open connection. New ones are still served.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.cut()
	}
}

// Refuse sets whether new connections are closed at once. With [Proxy.Cut] it makes an outage.
func (p *Proxy) Refuse(refuse bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refuse = refuse
}

// Delay holds back whatever is read from now on, in each direction, for d. Later data
// follows close behind, as on a long cable, so a round trip takes 2*d however much it carries.
func (p *Proxy) Delay(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.delay = d
}

// DropReply lets the server run the next request that contains match, then cuts
// the connection in place of the reply and closes the returned channel.
// A request that Redis answers with NOSCRIPT has not run, and does not count.
func (p *Proxy) DropReply(match string) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trap = &trap{match: []byte(match), dropped: make(chan struct{})}
	return p.trap.dropped
}

// TakeTraffic returns the traffic since the last call.
func (p *Proxy) TakeTraffic() Traffic {
	p.mu.Lock()
	defer p.mu.Unlock()
	traffic := p.traffic
	p.traffic = Traffic{}
	return traffic
}

func (p *Proxy) serve(ctx context.Context, client net.Conn) {
	defer func() { _ = client.Close() }()
	ctx, cut := context.WithCancel(ctx)
	defer cut()
	l := &link{cut: cut}
	if !p.admit(l) {
		return
	}
	defer p.forget(l)
	server, err := new(net.Dialer).DialContext(ctx, "tcp", p.target)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	p.workers.Go(func() { p.pump(ctx, l, client, server, p.onRequest) })
	p.workers.Go(func() { p.pump(ctx, l, server, client, p.onReply) })
	<-ctx.Done()
}

func (p *Proxy) admit(l *link) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.refuse {
		p.links[l] = struct{}{}
	}
	return !p.refuse
}

func (p *Proxy) forget(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.links, l)
}

// packet is data on its way through the proxy.
type packet struct {
	data []byte
	due  time.Time
}

// pump reads one direction for as long as pass, which runs under the lock, agrees.
func (p *Proxy) pump(ctx context.Context, l *link, from, to net.Conn, pass func(*link, []byte) bool) {
	cable := make(chan packet, 256)
	defer close(cable)
	p.workers.Go(func() {
		defer l.cut()
		for next := range cable {
			if wait := time.Until(next.due); wait > 0 && backoff.Sleep(ctx, wait) != nil {
				return
			}
			if _, err := to.Write(next.data); err != nil {
				return
			}
		}
	})
	buf := make([]byte, 32<<10)
	for {
		n, err := from.Read(buf)
		if err != nil {
			return
		}
		p.mu.Lock()
		ok, delay := ctx.Err() == nil && pass(l, buf[:n]), p.delay
		p.mu.Unlock()
		if !ok {
			l.cut()
			return
		}
		select {
		case cable <- packet{bytes.Clone(buf[:n]), time.Now().Add(delay)}:
		case <-ctx.Done():
			return
		}
	}
}

func (p *Proxy) onRequest(l *link, data []byte) bool {
	p.traffic.Sent += len(data)
	if !l.waiting {
		p.traffic.RoundTrips++
		l.waiting, l.tail = true, nil
	}
	if p.trap != nil {
		l.tail = append(l.tail, data...)
		if bytes.Contains(l.tail, p.trap.match) {
			l.trap, p.trap = p.trap, nil
		} else {
			l.tail = l.tail[max(0, len(l.tail)-len(p.trap.match)):]
		}
	}
	return true
}

func (p *Proxy) onReply(l *link, data []byte) bool {
	l.waiting = false
	if l.trap != nil {
		if !bytes.HasPrefix(data, []byte("-NOSCRIPT")) {
			close(l.trap.dropped)
			return false
		}
		p.trap, l.trap = l.trap, nil
	}
	p.traffic.Received += len(data)
	return true
}
