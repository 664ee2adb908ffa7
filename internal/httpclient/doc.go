// Package httpclient calls an agent over HTTP: turnloop's, or Genkit's own.
//
// A call succeeds only on a result. No error holds the URL's credentials or its
// query, and what a server or a proxy said is quoted short and printable.
package httpclient
