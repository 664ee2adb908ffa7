// Quickstart is a terminal chat that remembers. It answers each line of
// standard input, and a later run continues the conversation.
//
//	go run ./examples/quickstart [-store FILE | -store redis://HOST:PORT] [-session ID]
//
// It uses Gemini, an OpenAI-compatible server or Ollama if GEMINI_API_KEY,
// OPENAI_API_KEY or OLLAMA_HOST is set, and otherwise an offline stand-in.
package main
