package event

import (
	"belay/policy"
	"belay/supervisor/model/usage"
)

// Kinds of event for what the model proxy finds in a request.
const (
	KindDLP       policy.Kind = "dlp"
	KindInjection policy.Kind = "injection"
)

// OpFail marks a connection or a request that was allowed, and could not be made.
const OpFail policy.Op = "fail"

// Exchange describes a request to a model, or the response with the same ID.
type Exchange struct {
	ID       uint64 `json:"id"`
	API      string `json:"api"`
	Upstream string `json:"upstream"`
	usage.Use
	Bytes        int64   `json:"bytes"`
	Status       int     `json:"status,omitempty"`
	Error        string  `json:"error,omitempty"`
	Milliseconds int64   `json:"ms,omitempty"`
	Cost         float64 `json:"cost_usd,omitempty"`
}
