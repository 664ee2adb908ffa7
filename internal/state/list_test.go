package state_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/state"
)

func TestNoOperationChangesAnEarlierList(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 7))
	lists, models := []state.List{{}}, [][]string{nil}
	for step := range 2000 {
		from := len(lists) - 1 - rng.IntN(min(len(lists), 4))
		list, model, item := lists[from], slices.Clone(models[from]), strconv.Itoa(step)
		switch i := rng.IntN(len(model) + 1); {
		case step%11 == 0:
			list, model = list.Splice(i, []string{item}), append(model[:i], item)
		case step%7 == 0 && i < len(model):
			list, model[i] = list.With(i, item), item
		case step%5 == 0:
			model = append(model, item)
			list = list.Replace(slices.Clone(model))
		default:
			list, model = list.Append(item), append(model, item)
		}
		lists, models = append(lists, list), append(models, model)
	}
	for i, list := range lists {
		require.True(t, slices.Equal(models[i], list.Items()), "list %d", i)
		require.Equal(t, len(strings.Join(models[i], "")), state.State{Messages: list}.Bytes())
	}
}

func TestOneOfManyBranchesTakesTheSpareRoom(t *testing.T) {
	trunk := state.NewList(append(make([]string, 0, 8), "trunk"))
	branches := make([]state.List, 16)
	var wg sync.WaitGroup
	for i := range branches {
		wg.Go(func() { branches[i] = trunk.Append(strconv.Itoa(i)) })
	}
	wg.Wait()

	sharing := 0
	for i, branch := range branches {
		assert.Equal(t, []string{"trunk", strconv.Itoa(i)}, branch.Items())
		if &branch.Items()[0] == &trunk.Items()[0] {
			sharing++
		}
	}
	assert.Equal(t, 1, sharing)
	assert.Equal(t, 1, cap(trunk.Items()), "a caller could append into a branch")
}
