package redisstore_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/runtime"
	"github.com/turnloop-go/turnloop/sessionrunner"
	"github.com/turnloop-go/turnloop/store/redisstore"
)

func ExampleNew() {
	server, err := miniredis.Run() // It stands in for your Redis.
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	for _, instance := range []string{"one instance", "another"} {
		rdb := redis.NewClient(&redis.Options{Addr: server.Addr()})
		agent := runtime.DefineAgent("counter", func(_ context.Context, _ *sessionrunner.AgentInput, turn sessionrunner.TurnContext) (*sessionrunner.TurnResult, error) {
			fmt.Println(instance, "runs turn", turn.TurnIndex+1)
			return nil, nil
		}, redisstore.New(rdb, redisstore.WithPrefix("myapp:")))
		_, err := agent.Chat(chat.WithSessionID("s1")).Send(context.Background(), "hello")
		if err := errors.Join(err, agent.Shutdown(context.Background()), rdb.Close()); err != nil {
			log.Panic(err)
		}
	}
	// Output:
	// one instance runs turn 1
	// another runs turn 2
}
