package localstore

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/firebase/genkit/go/core/status"

	"github.com/turnloop-go/turnloop/store"
)

// PostKeeper is a [Backend] whose posts outlast the process.
type PostKeeper interface {
	// Posted returns the sessions that have posts. Beside [store.ErrCorrupt] it
	// returns the intact ones.
	Posted() ([]store.Key, error)
}

// SavePost implements [store.Poster].
func (s *Store) SavePost(ctx context.Context, key store.Key, post store.Post, terms store.PostTerms) (earlier string, err error) {
	err = s.with(ctx, key, func(sess *session, now time.Time) error {
		header, marks, err := s.load(sess, []string{postsMark, terms.Receipt.Name}, now)
		if err != nil {
			return err
		}
		if earlier = marks[1]; earlier != "" {
			return nil
		}
		list, err := decodePosts(marks[0])
		if err != nil {
			return err
		}
		if !terms.Start && header.Len == 0 && sess.lease == nil && !list.stored {
			return status.PublicErrorf(store.ErrNoSession, "the session does not exist")
		}
		if list.add(post, now); len(list.values) > 0 && len(list.posts) > terms.Limit {
			return status.PublicErrorf(store.ErrTooManyPosts, "too many posts wait for the session: its limit is %d", terms.Limit)
		}
		return s.saveWithPosts(key, store.Change{Marks: []store.Mark{terms.Receipt}}, &list, now)
	})
	return earlier, err
}

// RemovePost implements [store.Poster].
func (s *Store) RemovePost(ctx context.Context, key store.Key, id string) (label string, found bool, err error) {
	err = s.with(ctx, key, func(sess *session, now time.Time) error {
		list, err := s.loadPosts(sess, now)
		i := list.find(id)
		if i < 0 {
			return err
		}
		label, found = string(list.posts[i].Label), true
		list.removeAt(i)
		return s.saveWithPosts(key, store.Change{}, &list, now)
	})
	return label, found && err == nil, err
}

// Posts implements [store.Poster].
func (s *Store) Posts(ctx context.Context, key store.Key) (posts []store.Post, err error) {
	err = s.with(ctx, key, func(sess *session, now time.Time) error {
		list, err := s.loadPosts(sess, now)
		for _, p := range list.posts {
			posts = append(posts, store.Post{
				ID: string(p.ID), Name: string(p.Name), Label: string(p.Label), Delay: time.UnixMicro(p.Due).Sub(now), Held: p.Held,
			})
		}
		return err
	})
	return posts, err
}

// DuePosts implements [store.Poster].
func (s *Store) DuePosts(ctx context.Context, agent string, limit int, postpone time.Duration) ([]store.Key, error) {
	if err := s.ready(ctx); err != nil {
		return nil, err
	}
	if err := s.restorePosts(ctx); err != nil {
		return nil, err
	}
	return s.posts.take(agent, limit, postpone), nil
}

// restorePosts indexes an earlier process's posts. It reports damage only once, so
// that one bad session does not hold up the rest. Other callers wait for it, because
// a second pass would offer again the sessions that were taken after the first.
func (s *Store) restorePosts(ctx context.Context) error {
	s.restoring.Lock()
	defer s.restoring.Unlock()
	keeper, lasting := s.backend.(PostKeeper)
	if !lasting || s.postsRestored {
		return nil
	}
	keys, damage := keeper.Posted()
	if damage != nil && !errors.Is(damage, status.ErrDataLoss) {
		return damage
	}
	for _, key := range keys {
		err := s.with(ctx, key, func(sess *session, now time.Time) error {
			list, err := s.loadPosts(sess, now)
			s.posts.set(key, list.next())
			return err
		})
		if errors.Is(err, status.ErrDataLoss) {
			damage = err
		} else if err != nil {
			return err
		}
	}
	s.postsRestored = true
	return damage
}

var onlyPostsMark = []string{postsMark}

func (s *Store) loadPosts(sess *session, now time.Time) (postList, error) {
	_, marks, err := s.load(sess, onlyPostsMark, now)
	if err != nil {
		return postList{}, err
	}
	return decodePosts(marks[0])
}

// save hands the backend a checked change, with what it does to the session's posts.
func (s *Store) save(sess *session, change store.Change, now time.Time) error {
	list, err := s.loadPosts(sess, now)
	switch {
	case err != nil:
		return err
	case !list.stored && change.Posts.IsZero():
		return s.backend.Save(sess.key, change, now)
	}
	if err := list.apply(change, now); err != nil {
		return err
	}
	return s.saveWithPosts(sess.key, change, &list, now)
}

func (s *Store) saveWithPosts(key store.Key, change store.Change, list *postList, now time.Time) error {
	change.Marks = slices.Concat(change.Marks, list.marks())
	if err := s.backend.Save(key, change, now); err != nil {
		return err
	}
	s.posts.set(key, list.next())
	return nil
}
