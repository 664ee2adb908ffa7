package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"

	"github.com/natefinch/atomic"

	"github.com/turnloop-go/turnloop/chat"
	"github.com/turnloop-go/turnloop/examples/internal/demo"
	"github.com/turnloop-go/turnloop/runtime"
)

var file = flag.String("file", "parrot.json", "where the conversation is kept between runs")

func main() { demo.Main(run) }

func run(ctx context.Context) error {
	agent := runtime.DefineAgent("parrot", parrot, nil) // With no store, the chat holds the state.
	defer demo.Shutdown(agent)

	c, err := restore(ctx, agent, *file)
	if err != nil {
		return err
	}
	// A file that cannot be written shows now, while there is nothing to lose.
	if err := save(c, *file); err != nil {
		return err
	}
	talkErr := demo.Talk(ctx, c, os.Stdin, os.Stdout)
	err = save(c, *file)
	if err != nil && ctx.Err() != nil { // After Ctrl-C, demo.Main prints no error.
		fmt.Fprintln(os.Stderr, "error:", demo.Printable(err.Error()))
	}
	return errors.Join(talkErr, err)
}

func restore(ctx context.Context, agent *runtime.Agent[any], path string) (*chat.Chat[any], error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return agent.Chat(), nil
	} else if err != nil {
		return nil, err
	}
	c := agent.Chat(chat.WithSaved(data))
	snapshot, err := c.Snapshot(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged and was left as it is; move it away or give another -file: %w", path, err)
	}
	fmt.Printf("Restored %d messages.\n", len(snapshot.Messages))
	return c, nil
}

// save replaces the file in one step, so a crash leaves the old one or the new.
func save(c *chat.Chat[any], path string) error {
	data, err := c.Save()
	if err == nil {
		err = atomic.WriteFile(path, bytes.NewReader(data))
	}
	if err != nil {
		return fmt.Errorf("cannot save the conversation in %q: %w", path, err)
	}
	return nil
}
