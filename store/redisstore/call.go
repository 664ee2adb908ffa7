package redisstore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

// maxArgs keeps a command, with its name and keys, within the 3,999 arguments that ElastiCache Serverless takes.
const maxArgs = 3900

// call is one script, or one plain command, for the master of its keys.
type call struct {
	class  class
	script *luaScript // nil for a plain command, which is all in args
	keys   []string
	args   []any
	packed bool // args are from pack
	bytes  int  // about how much it sends, or receives
	waits  bool // WAIT follows it

	// Set for each attempt.
	master *redis.Client // nil if the store cannot tell
	queued time.Time
	done   chan struct{} // closed once a queued call has its outcome

	// Guarded by the lane's lock.
	taken, withdrawn bool

	// The outcome, which belongs to the round trip until that ends.
	reply any
	err   error
	wait  *redis.Cmd
}

func scriptCall(script *luaScript, keys []string, args []any) call {
	if len(keys) > 1 {
		// If all its keys exist, a script runs even in a slot that is migrating. It then fails halfway
		// if it uses a key that it has emptied. So it names one that never exists, and is turned away.
		keys = append(slices.Clip(keys), keys[0]+":absent")
	}
	c := call{class: script.class, script: script, keys: keys, args: args}
	if len(keys)+len(args) > maxArgs {
		c.args, c.packed = pack(args), true
	}
	for _, arg := range c.args {
		switch arg := arg.(type) {
		case string:
			c.bytes += len(arg)
		case []byte:
			c.bytes += len(arg)
		}
	}
	if c.class == urgent && c.bytes > largeCall {
		c.class = lengthy
	}
	return c
}

// pack joins arguments into about a thousand, for lua/unpack.lua to take apart.
func pack(args []any) (runs []any) {
	for group := range slices.Chunk(args, len(args)/1000+1) {
		var run []byte
		for _, arg := range group {
			var text string
			switch arg := arg.(type) { // As go-redis would write it.
			case string:
				text = arg
			case []byte:
				text = string(arg)
			case bool:
				if text = "0"; arg {
					text = "1"
				}
			default:
				text = fmt.Sprint(arg)
			}
			run = append(append(strconv.AppendInt(run, int64(len(text)), 10), ':'), text...)
		}
		runs = append(runs, run)
	}
	return runs
}

// masterFinder returns a way to find the server of a key, or nil for a client of an unknown type.
func masterFinder(client redis.UniversalClient) func(context.Context, string) (*redis.Client, error) {
	switch client := client.(type) {
	case *redis.Client:
		return func(context.Context, string) (*redis.Client, error) { return client, nil }
	case *redis.ClusterClient:
		return client.MasterForKey
	case *redis.Ring:
		return func(_ context.Context, key string) (*redis.Client, error) { return client.GetShardClientForKey(key) }
	}
	return nil
}

// do sends a call down its server's lane, and returns it with its outcome.
// Each server has lanes of its own, so that a slow one delays only its own sessions.
func (s *Store) do(ctx context.Context, c call) (done call, err error) {
	err = s.persist(ctx, func() (err error) {
		attempt, addr := c, ""
		if s.master != nil {
			if attempt.master, err = s.master(ctx, c.keys[0]); err != nil {
				return err
			}
			addr = attempt.master.Options().Addr
		}
		if err := s.lanes.of(addr, c.class).do(ctx, &attempt); err != nil {
			return err
		}
		done = attempt
		return done.err
	})
	return done, err
}

// roundTrip gives each call its outcome. Scripts that the server does not know have not
// run, and cost a second trip. The client may repeat a whole trip, which every script allows.
func (s *Store) roundTrip(ctx context.Context, trip []*call) {
	shared := len(trip) > 1
	s.send(ctx, trip, shared, (*program).EvalSha)
	var unknown []*call
	for _, c := range trip {
		if c.err != nil && redis.HasErrorPrefix(c.err, "NOSCRIPT") {
			unknown = append(unknown, c)
		}
	}
	if unknown != nil {
		s.send(ctx, unknown, shared, (*program).Eval)
	}
}

// evalMethod is a program's Eval or EvalSha.
type evalMethod = func(*program, context.Context, redis.Scripter, []string, ...any) *redis.Cmd

func (s *Store) send(ctx context.Context, trip []*call, shared bool, eval evalMethod) {
	if c := trip[0]; len(trip) == 1 && c.script != nil && !c.waits {
		c.reply, c.err = eval(c.program(shared), ctx, s.client, c.keys, c.args...).Result()
		return
	}
	waits := slices.ContainsFunc(trip, func(c *call) bool { return c.waits })
	pipe := s.newPipeline(ctx, trip[0], waits)
	cmds := make([]*redis.Cmd, len(trip))
	for i, c := range trip {
		if c.script == nil {
			cmds[i] = pipe.Do(ctx, c.args...)
		} else {
			cmds[i] = eval(c.program(shared), ctx, pipe, c.keys, c.args...)
		}
	}
	var wait *redis.Cmd
	if waits { // One WAIT covers all that its connection wrote before it.
		wait = pipe.Do(ctx, "wait", s.quorum.replicas, s.quorum.timeout.Milliseconds())
	}
	failure := s.exec(ctx, pipe)
	for i, c := range trip {
		c.reply, c.err, c.wait = cmds[i].Val(), cmds[i].Err(), wait
		if c.reply == nil { // A connection that could not log in leaves no error on its commands.
			c.err = cmp.Or(c.err, failure)
		}
	}
}

// newPipeline returns a pipeline that goes to the master of a round trip's first call, and uses no client-side cache.
func (s *Store) newPipeline(ctx context.Context, first *call, waits bool) redis.Pipeliner {
	if waits {
		// The client's own routing would send WAIT to any node.
		master := first.master
		if limit := master.Options().ReadTimeout; limit > 0 {
			master = master.WithTimeout(limit + s.quorum.timeout)
		}
		return master.Pipeline()
	}
	pipe := s.client.Pipeline()
	if _, single := s.client.(*redis.Client); !single && first.script == nil {
		pipe.Eval(ctx, "return 0", first.keys) // A cluster client may send a pipeline that only reads to a lagging replica.
	}
	return pipe
}

func (c *call) program(shared bool) *program {
	switch {
	case c.packed:
		return c.script.packed()
	case shared:
		return c.script.shared
	}
	return c.script.program
}
