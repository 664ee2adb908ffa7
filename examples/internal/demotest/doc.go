// Package demotest builds an example and runs it as a user would.
//
//	func TestMain(m *testing.M) { demotest.Main(m) }
//
//	func TestItGreets(t *testing.T) {
//		assert.Contains(t, demotest.NewUser(t).Say("hello\n"), "HELLO")
//	}
//
// The program inherits no model's variables, so it reaches only the servers
// that a test names.
package demotest
