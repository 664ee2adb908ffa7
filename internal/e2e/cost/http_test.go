package cost

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/core/api"
	"github.com/firebase/genkit/go/genkit"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/runtime"
)

const concurrentSessions = 64

func token() *ai.ModelResponseChunk {
	return &ai.ModelResponseChunk{Role: ai.RoleModel, Content: []*ai.Part{ai.NewTextPart("token ")}}
}

// site is a served agent. Both runtimes get the same plain client.
type site struct {
	url    string
	client *http.Client
}

func serve(t testing.TB, handler http.Handler) site {
	server := httptest.NewServer(handler)
	transport := &http.Transport{MaxIdleConnsPerHost: concurrentSessions}
	t.Cleanup(server.Close)
	t.Cleanup(transport.CloseIdleConnections)
	return site{url: server.URL + "/agents/agent", client: &http.Client{Transport: transport}}
}

func (s site) post(r request, query string) ([]byte, error) {
	resp, err := s.client.Post(s.url+query, "application/json", bytes.NewReader(fmt.Appendf(nil, `{"data":%s,"init":%s}`, r.input, r.init)))
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return body, errors.Join(err, checkStopped(body))
}

func (c *comparison) chunks(t testing.TB) {
	const chunks = 5000
	ours := define(t, c.store(t), func(ctx context.Context, s *runner) {
		for range chunks {
			_ = s.SendModelChunk(ctx, token()) // The caller counts them.
		}
		appendReply(ctx, s)
	})
	peer := definePeer(peerStore{c.rdb}, chunks)
	counted := func(send func(request) (int, error)) probe {
		return func() func() error {
			req := newRequest(newSessions(1)[0])
			return func() error {
				got, err := send(req)
				if err == nil && got < chunks {
					err = fmt.Errorf("only %d chunks came", got)
				}
				return err
			}
		}
	}
	inProcess := func(agent api.BidiAction) probe {
		return counted(func(r request) (got int, _ error) {
			err := r.send(agent, func(context.Context, json.RawMessage) error { got++; return nil })
			return got, err
		})
	}
	overHTTP := func(handler http.Handler) probe {
		s := serve(t, handler)
		return counted(func(r request) (int, error) {
			body, err := s.post(r, "?stream=true")
			return bytes.Count(body, []byte(`"modelChunk"`)), err
		})
	}
	got := medians(t, 15, 1, inProcess(ours), inProcess(peer),
		overHTTP(ours.Handler()), overHTTP(genkit.Handler(peer)), overHTTP(ours.Handler(runtime.WithResumableStreams())))
	compare := func(what string, a, b time.Duration, target float64) {
		c.atLeast("Chunks a second "+what, fmt.Sprintf("%.0fk / %.0fk", chunks/a.Seconds()/1000, chunks/b.Seconds()/1000), ratio(b, a), target)
	}
	compare("in process: ours over Genkit", got[0], got[1], 1)
	compare("over HTTP: ours over Genkit", got[2], got[3], 1)
	compare("over HTTP: resumable over plain", got[4], got[2], 0.5)
}

func (c *comparison) load(t testing.TB) {
	const depth = 100
	agent, st := define(t, c.store(t), appendReply), peerStore{c.rdb}
	ours, oursText := drive(t, serve(t, agent.Handler()), grow(t, agent, concurrentSessions, depth), 100)
	peer, peerText := drive(t, serve(t, genkit.Handler(definePeer(st, 0))), seedPeer(t, st, concurrentSessions, depth), 6)
	c.atLeast("Turns a second over HTTP, 64 sessions from depth 100: ours over Genkit", oursText+" / "+peerText, ratio(ours, peer), 25)
}

// drive has a client for each session take its turns one after another.
func drive(t testing.TB, s site, sessions []string, each int) (perSecond float64, summary string) {
	latencies, errs := make([][]time.Duration, len(sessions)), make([]error, len(sessions))
	var clients sync.WaitGroup
	began := time.Now()
	for i, session := range sessions {
		clients.Go(func() {
			for n := 0; n < each && errs[i] == nil; n++ {
				req, start := newRequest(session), time.Now()
				_, errs[i] = s.post(req, "")
				latencies[i] = append(latencies[i], time.Since(start))
			}
		})
	}
	clients.Wait()
	all := slices.Concat(latencies...)
	perSecond = float64(len(all)) / time.Since(began).Seconds()
	require.NoError(t, errors.Join(errs...))
	return perSecond, fmt.Sprintf("%.0f (p50 %s, p99 %s)", perSecond, ms(percentile(all, 50)), ms(percentile(all, 99)))
}
