// Package sample is the small agent that the tests of chat, runtime and sessionrunner share.
package sample
