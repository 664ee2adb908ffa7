package demo

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/turnloop-go/turnloop/store"
	"github.com/turnloop-go/turnloop/store/boltstore"
	"github.com/turnloop-go/turnloop/store/redisstore"
)

// OpenStore opens a redis:// or rediss:// URL, or else the file at a path.
func OpenStore(ctx context.Context, location string) (_ store.Store, closeStore func(), _ error) {
	switch {
	case location == "":
		return nil, nil, errors.New("the store is not named: give a file's path or a redis:// URL")
	case strings.Contains(location, "://"):
		return openRedis(ctx, location)
	}
	st, err := boltstore.Open(location)
	if err != nil {
		return nil, nil, err
	}
	return st, func() { report(st.Close()) }, nil
}

func openRedis(ctx context.Context, location string) (store.Store, func(), error) {
	opts, err := redis.ParseURL(location)
	if malformed := (*url.Error)(nil); errors.As(err, &malformed) {
		err = errors.New("it does not parse") // The parser's text would repeat a password.
	}
	if err != nil {
		return nil, nil, fmt.Errorf("the store's URL must look like redis://host:6379: %w", err)
	}
	logging.Disable() // The client would log each failed attempt behind the one error below.
	client := redis.NewClient(opts)
	if err := client.Ping(ctx).Err(); err != nil {
		return nil, nil, errors.Join(fmt.Errorf("cannot use Redis at %s: %w", opts.Addr, err), client.Close())
	}
	return redisstore.New(client), func() { report(client.Close()) }, nil
}
