// Package flows has ready-made turn handlers.
//
// [Model] and [Prompt] answer a turn with a model and its tools. A wrapper adds
// to their call with [WithExtra]. [DefineFlow] exposes an agent as a Genkit flow.
//
// Everything here makes a handler or wraps one, as net/http middleware does, and
// uses only the public API of the other packages.
package flows
