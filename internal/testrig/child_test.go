package testrig

import (
	"bufio"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	ChildMain("echo", func(args []string) error {
		lines := bufio.NewScanner(os.Stdin)
		for lines.Scan() {
			fmt.Println(args[0], lines.Text())
		}
		return lines.Err()
	})
	goleak.VerifyTestMain(m)
}

func TestChildTalksInLines(t *testing.T) {
	child := StartChild(t, "echo", "heard")
	child.Send("one")
	child.Send("two")
	assert.Equal(t, "heard one", child.Line())
	assert.NoError(t, child.Wait())
	assert.Equal(t, "heard two", child.Line())
}

func TestChildGoesOnAfterThawButNotAfterKill(t *testing.T) {
	child := StartChild(t, "echo", "heard")
	child.Freeze()
	child.Send("one")
	child.Thaw()
	assert.Equal(t, "heard one", child.Line())
	child.Kill()
	assert.Error(t, child.Wait())
}
