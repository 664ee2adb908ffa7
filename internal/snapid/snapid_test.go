package snapid_test

import (
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/snapid"
)

func TestAnIDIsAUUIDThatLeadsToItsSession(t *testing.T) {
	for _, session := range []string{"a", "日本語", "{x}:*"} {
		tag := snapid.Tag(session)
		fresh := snapid.New(tag)
		assert.NotEqual(t, snapid.Short(fresh), snapid.Short(snapid.New(tag)))
		for _, id := range []string{fresh, snapid.Derive(tag, "key")} {
			parsed, err := uuid.Parse(id)
			require.NoError(t, err)
			assert.Equal(t, uuid.Version(8), parsed.Version())
			assert.Equal(t, uuid.RFC4122, parsed.Variant())
			got, ok := snapid.TagOf(id)
			assert.True(t, ok)
			assert.Equal(t, tag, got)
		}
	}
}

// Stored sessions are found by these digests, so they can never change.
func TestDigestsAreFixed(t *testing.T) {
	tag := snapid.Tag("abc") // SHA-256: ba7816bf 8f01 cfea 4141 40de5dae2223...
	assert.Equal(t, "8fea-8141-40de5dae2223", tag)
	assert.Equal(t, "ba7816bf-8f01-"+tag, snapid.Derive(tag, "abc"))
}

func TestOtherTextHasNoTag(t *testing.T) {
	id := snapid.Derive(snapid.Tag("abc"), "abc")
	for _, text := range []string{"", id[:35], id + "0", id[:35] + "}", strings.ToUpper(id), "urn:uuid:" + id, uuid.NewString()} {
		_, ok := snapid.TagOf(text)
		assert.False(t, ok, text)
	}
}
