// Package manual compiles the code in the README and the docs, and checks their links.
package manual
