package engine

import (
	"context"

	"github.com/turnloop-go/turnloop/store"
)

// confirm keeps a repeated send from acknowledging an outcome that the store
// did not confirm to the first.
func (e *Engine) confirm(ctx context.Context, key store.Key, callID string, record *callRecord) error {
	confirmer, ok := e.cfg.Store.(store.Confirmer)
	if !ok {
		return nil
	}
	if err := confirmer.Confirm(ctx, key, store.Mark{Name: callPrefix + callID, Value: record.stored}); err != nil {
		return outcomeUnknown(err)
	}
	return nil
}
