package health

import (
	"errors"
	"fmt"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/ext"
	"github.com/google/cel-go/interpreter"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// costLimit bounds one evaluation, in CEL's own units.
const costLimit = 100_000

// rules are an App's healthChecks, compiled.
type rules map[schema.GroupKind]*rule

type rule struct {
	healthy cel.Program
	// progressing may be nil.
	progressing cel.Program
}

// Validate refuses healthChecks that cannot be compiled, naming the field.
func Validate(checks []agentv1.HealthCheck) error {
	_, err := compile(checks)
	return err
}

func compile(checks []agentv1.HealthCheck) (rules, error) {
	compiled := rules{}
	if len(checks) == 0 {
		return compiled, nil
	}
	env, err := newEnv()
	if err != nil {
		return nil, err
	}
	for i, check := range checks {
		kind, r := schema.GroupKind{Group: check.Group, Kind: check.Kind}, &rule{}
		if compiled[kind] != nil {
			return nil, fmt.Errorf("healthChecks[%d]: %s has a check already; join the two with &&", i, kind)
		}
		if r.healthy, err = program(env, check.Healthy); err != nil {
			return nil, fmt.Errorf("healthChecks[%d].healthy: %w", i, err)
		}
		if check.Progressing != "" {
			if r.progressing, err = program(env, check.Progressing); err != nil {
				return nil, fmt.Errorf("healthChecks[%d].progressing: %w", i, err)
			}
		}
		compiled[kind] = r
	}
	return compiled, nil
}

func newEnv() (*cel.Env, error) {
	env, err := cel.NewEnv(cel.Variable("self", cel.MapType(cel.StringType, cel.DynType)),
		cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), ext.Strings())
	if err != nil {
		return nil, fmt.Errorf("setting up CEL: %w", err)
	}
	return env, nil
}

func parse(env *cel.Env, expression string) (*cel.Ast, error) {
	ast, issues := env.Compile(expression)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("line %d, column %d: %s", first.Location.Line(), first.Location.Column()+1, first.Message)
	}
	return ast, nil
}

func program(env *cel.Env, expression string) (cel.Program, error) {
	ast, err := parse(env, expression)
	if err != nil {
		return nil, err
	}
	if output := ast.OutputType(); !output.IsExactType(cel.BoolType) && !output.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("must give true or false, not %s", output)
	}
	return env.Program(ast, cel.CostLimit(costLimit))
}

func (r *rule) check(live *unstructured.Unstructured) finding {
	if unobserved(live) {
		return finding{state: down, progressing: true, detail: detailUnobserved}
	}
	healthy, err := evaluate(r.healthy, live)
	if err != nil && !absentField(err) {
		return brokenRule("healthy", err)
	}
	f := finding{detail: detailUpdating}
	if !healthy {
		f.state, f.detail = down, "does not pass its health check"
	}
	if err != nil {
		f.quote = err.Error()
		return f
	}
	if r.progressing == nil {
		return f
	}
	f.progressing, err = evaluate(r.progressing, live)
	if err != nil && !absentField(err) {
		return brokenRule("progressing", err)
	}
	if !healthy && !f.progressing && err == nil {
		f.cause = "it is no longer progressing"
	}
	return f
}

func evaluate(program cel.Program, live *unstructured.Unstructured) (bool, error) {
	value, _, err := program.Eval(map[string]any{"self": live.Object})
	if _, tooCostly := errors.AsType[interpreter.EvalCancelledError](err); tooCostly {
		return false, fmt.Errorf("it costs more than the limit of %d; simplify it", costLimit)
	}
	if err != nil {
		return false, err
	}
	result, ok := value.Value().(bool)
	if !ok {
		return false, fmt.Errorf("it gives %s, not true or false", value.Type().TypeName())
	}
	return result, nil
}

// absentField spots what a new object with no status yet does to an
// expression. CEL gives these errors no exported type.
func absentField(err error) bool {
	return strings.HasPrefix(err.Error(), "no such key") || strings.HasPrefix(err.Error(), "index out of")
}

func brokenRule(field string, err error) finding {
	return finding{state: failed, detail: "cannot be judged by the " + field + " expression in healthChecks", quote: err.Error()}
}
