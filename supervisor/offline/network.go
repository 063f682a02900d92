package offline

import (
	"context"

	"belay/internal/posix"
	"belay/policy"
	"belay/policy/host"
	"belay/supervisor/gateway/registry"
	"belay/supervisor/model"
	"belay/supervisor/model/secret"
)

// ClosedTo reports whether the rules deny a model's host.
func ClosedTo(rules *policy.Policy) func(name string, port uint16) bool {
	return func(name string, port uint16) bool {
		return rules.Judge(policy.Request{Kind: policy.KindNetwork, Host: name, Port: port, Role: host.Models}, nil).Decision == policy.Deny
	}
}

// Exposed reports whether the sandbox can write a path with nobody asked.
func Exposed(rules *policy.Policy, workspace, path string) bool {
	return posix.Within(path, workspace) || rules.Judge(policy.Request{Kind: policy.KindFile, Op: policy.OpWrite, Path: path}, nil).Unreferred().Permits()
}

// describeFor adds what a run would know of a connection. It runs no tool, so it knows
// only the registries that the user's settings spell out.
func describeFor(rules *policy.Policy, o policy.Options, request *policy.Request) error {
	if name, err := host.Normalize(request.Host); err == nil && host.IsLocal(name) {
		request.Host = host.Local
	} else if err == nil {
		request.Host = name
	}
	plan, err := model.NewPlan(model.Setting{
		Agent: o.Agent, Argv: []string{o.Agent}, Environ: o.Environ, Home: posix.Native(o.Home), Stored: &secret.Store{}, Closed: ClosedTo(rules),
	})
	if err != nil {
		return err
	}
	registries := registry.New(context.Background(), registry.Options{Environ: o.Environ, Home: posix.Native(o.Home), Exposed: func(path string) bool {
		return Exposed(rules, o.Workspace, posix.From(path))
	}})
	if plan.Describe(request); request.Role == "" && registries.Written(request.Host, request.Port) {
		request.Role = host.Registries
	}
	return nil
}
