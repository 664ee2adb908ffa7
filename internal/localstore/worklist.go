package localstore

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/turnloop-go/turnloop/store"
)

// JobKeeper is a [Backend] whose jobs outlast the process. It keeps no times:
// after a restart no job has a worker, so all are due.
type JobKeeper interface {
	// Jobs returns the saved jobs. Beside [store.ErrCorrupt] it returns the intact ones.
	Jobs() ([]store.Job, error)
	SaveJob(job store.Job) error
	DeleteJob(job store.Job) error
}

type worklist struct {
	mu       sync.Mutex
	due      map[store.Job]time.Time
	keeper   JobKeeper // nil if jobs end with the process
	restored bool
}

// Schedule implements [store.Worklist].
func (s *Store) Schedule(ctx context.Context, job store.Job, delay time.Duration) error {
	return s.withJobs(ctx, func(w *worklist) error {
		if _, saved := w.due[job]; !saved && w.keeper != nil {
			if err := w.keeper.SaveJob(job); err != nil {
				return err
			}
		}
		w.due[job] = time.Now().Add(delay)
		return nil
	})
}

// Unschedule implements [store.Worklist].
func (s *Store) Unschedule(ctx context.Context, job store.Job) error {
	return s.withJobs(ctx, func(w *worklist) error {
		if w.keeper != nil {
			if err := w.keeper.DeleteJob(job); err != nil {
				return err
			}
		}
		delete(w.due, job)
		return nil
	})
}

// Due implements [store.Worklist]. The jobs that have been due longest come first.
func (s *Store) Due(ctx context.Context, agent string, limit int, postpone time.Duration) (jobs []store.Job, err error) {
	err = s.withJobs(ctx, func(w *worklist) error {
		if err := w.restore(); err != nil {
			return err
		}
		now := time.Now()
		for job, at := range w.due {
			if job.Key.Agent == agent && !at.After(now) {
				jobs = append(jobs, job)
			}
		}
		slices.SortFunc(jobs, func(a, b store.Job) int { return w.due[a].Compare(w.due[b]) })
		jobs = jobs[:min(max(limit, 0), len(jobs))]
		for _, job := range jobs {
			w.due[job] = now.Add(postpone)
		}
		return nil
	})
	return jobs, err
}

// restore adds an earlier process's jobs. It reports damage only once, so that
// one bad entry does not hold up the rest.
func (w *worklist) restore() error {
	if w.restored || w.keeper == nil {
		return nil
	}
	jobs, err := w.keeper.Jobs()
	for _, job := range jobs {
		if _, known := w.due[job]; !known {
			w.due[job] = time.Time{}
		}
	}
	w.restored = err == nil || errors.Is(err, store.ErrCorrupt)
	return err
}

func (s *Store) withJobs(ctx context.Context, step func(*worklist) error) error {
	if err := s.ready(ctx); err != nil {
		return err
	}
	s.jobs.mu.Lock()
	defer s.jobs.mu.Unlock()
	return step(&s.jobs)
}
