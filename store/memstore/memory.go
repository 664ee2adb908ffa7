package memstore

import (
	"container/heap"
	"slices"
	"sync"
	"time"

	"github.com/turnloop-go/turnloop/internal/localstore"
	"github.com/turnloop-go/turnloop/store"
)

// memory is the [localstore.Backend] of a Store.
type memory struct {
	mu       sync.RWMutex
	sessions map[store.Key]*session
	expiries expiries // of marks
	idle     expiries // of sessions
	commits  uint64
}

type session struct {
	header  localstore.Header
	commit  uint64 // the number of its last commit with records, which orders the catalog
	records []string
	marks   map[string]mark
}

type mark struct {
	value   string
	expires time.Time // zero for never
}

func (m mark) expired(now time.Time) bool {
	return !m.expires.IsZero() && !now.Before(m.expires)
}

func newMemory() *memory {
	return &memory{sessions: make(map[store.Key]*session)}
}

func (m *memory) Load(key store.Key, marks []string, now time.Time) (localstore.Header, []string, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	values := make([]string, len(marks))
	sess := m.sessions[key]
	if sess == nil {
		return localstore.Header{}, values, nil
	}
	for i, name := range marks {
		if found := sess.marks[name]; !found.expired(now) {
			values[i] = found.value
		}
	}
	return sess.header, values, nil
}

func (m *memory) Records(key store.Key, from, to int) ([]string, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Clone(m.sessions[key].records[from:to]), nil
}

func (m *memory) Save(key store.Key, change store.Change, now time.Time) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.purge(now)
	sess := m.sessions[key]
	if sess == nil {
		sess = &session{marks: make(map[string]mark)}
		m.sessions[key] = sess
	}
	if len(change.Records) > 0 {
		sess.records = append(sess.records, change.Records...)
		m.commits++
		sess.commit = m.commits
	}
	if sess.header = sess.header.After(change, now); !sess.header.Expires.IsZero() {
		heap.Push(&m.idle, expiry{at: sess.header.Expires, key: key})
	}
	for _, each := range change.Marks {
		switch {
		case each.Value == "":
			delete(sess.marks, each.Name)
		case each.TTL == 0:
			sess.marks[each.Name] = mark{value: each.Value}
		default:
			expires := now.Add(each.TTL)
			sess.marks[each.Name] = mark{value: each.Value, expires: expires}
			heap.Push(&m.expiries, expiry{at: expires, key: key, mark: each.Name})
		}
	}
	m.dropIfEmpty(key, sess)
	return nil
}

// purge removes the marks that have expired.
func (m *memory) purge(now time.Time) {
	for len(m.expiries) > 0 && !now.Before(m.expiries[0].at) {
		due := m.expiries[0]
		heap.Pop(&m.expiries)
		if sess := m.sessions[due.key]; sess != nil && sess.marks[due.mark].expired(now) {
			delete(sess.marks, due.mark)
			m.dropIfEmpty(due.key, sess)
		}
	}
}

func (m *memory) dropIfEmpty(key store.Key, sess *session) {
	if len(sess.records) == 0 && len(sess.marks) == 0 {
		delete(m.sessions, key)
	}
}
