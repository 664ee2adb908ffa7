package admin

// Option configures [Admin.Import] or [Admin.DeleteOwner].
type Option func(*config)

type config struct {
	overwrite bool
	progress  func(Ref)
}

func newConfig(opts []Option) *config {
	c := &config{}
	for _, opt := range opts {
		opt(c)
	}
	if c.progress == nil {
		c.progress = func(Ref) {}
	}
	return c
}

// WithOverwrite lets an import replace sessions that exist, even damaged ones; one in which a
// turn is running is [chat.ErrBusy]. Interrupts that were answered in the old session stay answered.
//
// The old session is deleted first, so a crash or a failed write can leave neither
// it nor the new one. Importing again mends that.
func WithOverwrite() Option { return func(c *config) { c.overwrite = true } }

// WithProgress calls fn after each session is written or deleted.
func WithProgress(fn func(Ref)) Option { return func(c *config) { c.progress = fn } }
