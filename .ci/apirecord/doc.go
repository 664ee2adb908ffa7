// Apirecord prints the exported API of the module's public packages as Go
// declarations without bodies, each package under a "-- path --" line. They
// compile, so .ci/api can give them to apidiff as the old version.
package main
