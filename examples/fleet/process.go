package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
)

// process is a child that the example reads, and in the end kills.
type process struct {
	name  string
	cmd   *exec.Cmd
	lines *bufio.Scanner
}

// start waits for the child's first line that contains ready, and returns it.
func start(ctx context.Context, name, ready, program string, args ...string) (*process, string, error) {
	cmd := exec.CommandContext(ctx, program, args...) //nolint:gosec // This program, or redis-server.
	cmd.Stderr = os.Stderr
	if _, err := cmd.StdinPipe(); err != nil { // It closes when this process ends, however that happens.
		return nil, "", err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, "", err
	}
	if err := cmd.Start(); err != nil {
		return nil, "", err
	}
	p := &process{name: name, cmd: cmd, lines: bufio.NewScanner(out)}
	line, err := p.await(ready, io.Discard)
	if err != nil {
		p.kill()
	}
	return p, line, err
}

// await copies the child's lines to echo, up to the first that contains text.
func (p *process) await(text string, echo io.Writer) (string, error) {
	for p.lines.Scan() {
		line := p.lines.Text()
		fmt.Fprintln(echo, line)
		if strings.Contains(line, text) {
			return line, nil
		}
	}
	return "", fmt.Errorf("%s exited early", p.name)
}

// kill is kill -9. Repeating it does nothing.
func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

func startInstance(ctx context.Context, name string, args ...string) (_ *process, url string, _ error) {
	self, err := os.Executable()
	if err != nil {
		return nil, "", err
	}
	return start(ctx, "instance "+name, "http://", self, append(args, "-instance", name, "-store", *location)...)
}

// startRedis starts a server that saves nothing, on a free loopback port.
func startRedis(ctx context.Context) (_ *process, url string, _ error) {
	program, err := exec.LookPath("redis-server")
	if err != nil {
		return nil, "", errors.New("redis-server is not on PATH: install Redis 7 or later, or pass -store redis://host:6379")
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, "", err
	}
	addr := listener.Addr().String()
	if err := listener.Close(); err != nil {
		return nil, "", err
	}
	host, port, _ := net.SplitHostPort(addr)
	server, _, err := start(ctx, "redis-server", "Ready to accept connections", program, "--bind", host, "--port", port, "--save", "")
	return server, "redis://" + addr, err
}
