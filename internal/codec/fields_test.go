package codec_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/stretchr/testify/assert"
)

// This package and internal/wire copy Genkit's types field by field, and would
// drop one that a later Genkit adds.
func TestGenkitHasNoFieldThatIsNotCopied(t *testing.T) {
	for typ, want := range map[reflect.Type]string{
		reflect.TypeFor[ai.Message]():               "Content Metadata Role",
		reflect.TypeFor[ai.Part]():                  "Kind ContentType Text Data ToolRequest ToolResponse Resource Custom Metadata",
		reflect.TypeFor[ai.ToolRequest]():           "Input Name Partial Ref",
		reflect.TypeFor[ai.ToolResponse]():          "Content Name Output Ref",
		reflect.TypeFor[ai.Media]():                 "ContentType Url",
		reflect.TypeFor[ai.ResourcePart]():          "Uri",
		reflect.TypeFor[ai.ModelResponseChunk]():    "Aggregated Content Custom Index Role",
		reflect.TypeFor[ai.MultipartToolResponse](): "Content Metadata Output",
		reflect.TypeFor[aix.Artifact]():             "Metadata Name Parts",
		reflect.TypeFor[aix.AgentInit[any]]():       "SessionID SnapshotID State",
		reflect.TypeFor[aix.AgentInput]():           "Detach Message Resume",
		reflect.TypeFor[aix.ToolResume]():           "Respond Restart",
		reflect.TypeFor[aix.AgentStreamChunk]():     "Artifact CustomPatch ModelChunk TurnEnd",
		reflect.TypeFor[aix.AgentResult]():          "Artifacts FinishReason Message",
		reflect.TypeFor[aix.AgentOutput[any]]():     "Artifacts Error FinishReason Message SessionID SnapshotID State",
		reflect.TypeFor[aix.SessionState[any]]():    "Artifacts Custom Messages SessionID",
		reflect.TypeFor[aix.SessionSnapshot[any]](): "CreatedAt Error FinishReason HeartbeatAt ParentID SessionID SnapshotID State Status UpdatedAt",
		reflect.TypeFor[aix.GetSnapshotRequest]():   "MetadataOnly SessionID SnapshotID",
		reflect.TypeFor[aix.AgentAbortRequest]():    "SnapshotID",
	} {
		var got []string
		for _, field := range reflect.VisibleFields(typ) {
			if field.IsExported() {
				got = append(got, field.Name)
			}
		}
		assert.ElementsMatch(t, strings.Fields(want), got, typ.String())
	}
}

// A part's kind is stored as Genkit's number for it.
func TestGenkitHasNotRenumberedTheKinds(t *testing.T) {
	assert.Equal(t, []ai.PartKind{0, 1, 2, 3, 4, 5, 6, 7},
		[]ai.PartKind{ai.PartText, ai.PartMedia, ai.PartData, ai.PartToolRequest, ai.PartToolResponse, ai.PartCustom, ai.PartReasoning, ai.PartResource})
}
