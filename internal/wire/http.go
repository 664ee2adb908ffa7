package wire

// Headers that turnloop adds to Genkit's protocol. Other clients and servers ignore them.
const (
	// HeaderStatus is the Genkit status name of a plain-text error response.
	HeaderStatus = "Turnloop-Status"
	// HeaderReason is that error's reason, if it has one.
	HeaderReason = "Turnloop-Reason"
	// HeaderBusy is a request's [Busy] policy.
	HeaderBusy = "Turnloop-Busy"
	// HeaderFeatures is a comma-separated list of what the agent promises, on every response.
	HeaderFeatures = "Turnloop-Features"
)

// FeatureSerial says that the agent runs a session's turns one at a time.
const FeatureSerial = "serial"
