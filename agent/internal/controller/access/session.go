package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
	msgclient "pennant.dev/pennant/messaging/client"
	msgexec "pennant.dev/pennant/messaging/exec"
)

// conflictBackoff retries often enough for all sessions of a request to start at the same moment.
var conflictBackoff = wait.Backoff{Steps: 20, Duration: 10 * time.Millisecond, Jitter: 5}

// Run implements msgclient.AccessManager.
func (m *Manager) Run(ctx context.Context, request types.UID, command messaging.Command, streams msgexec.Streams) (int, error) {
	r := m.current.Load()
	if r == nil {
		return 0, msgclient.ErrNotLeading
	}
	var grant *agentv1.AccessGrant
	var l *lifetime
	err := retry.RetryOnConflict(conflictBackoff, func() (err error) {
		grant, l, err = r.recordCommand(ctx, string(request), &command)
		return err
	})
	if err != nil {
		return 0, err
	}
	r.changed()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(l.ctx, stop)()
	code, err := run(ctx, m.config, grant, command, streams)
	switch {
	case err != nil && l.ended() != nil:
		return 0, l.ended()
	case err != nil && l.ctx.Err() != nil:
		return 0, errors.New("the agent is stopping, or has lost its API server")
	}
	return code, err
}

// recordCommand checks a command against its grant, and stores it in the grant's status. No command runs before it is stored.
func (r *reconciler) recordCommand(ctx context.Context, name string, command *messaging.Command) (*agentv1.AccessGrant, *lifetime, error) {
	grant := &agentv1.AccessGrant{}
	err := r.client.Get(ctx, r.key(name), grant)
	if apierrors.IsNotFound(err) {
		return nil, nil, errDeleted
	}
	if err != nil {
		return nil, nil, fmt.Errorf("reading the grant: %w", err)
	}
	l := r.lifetimeOf(grant)
	switch {
	case grant.Status.Reason != agentv1.ReasonGranted:
		return nil, nil, errors.New(cmp.Or(grant.Status.Message, "the access has not begun yet"))
	case l.ended() != nil:
		return nil, nil, l.ended()
	case len(grant.Status.Commands) >= agentv1.MaxCommands:
		return nil, nil, fmt.Errorf("the record of this request is full, at %d commands; make a new request", agentv1.MaxCommands)
	}
	pod, err := r.podOf(ctx, grant)
	if err != nil {
		return nil, nil, err
	}
	var containers []string
	eachContainer(pod, func(c *corev1.Container) { containers = append(containers, c.Name) })
	command.Container = cmp.Or(command.Container, grant.Status.Container)
	if !slices.Contains(containers, command.Container) {
		return nil, nil, fmt.Errorf("pod %s has no container %s; name one of: %s",
			pod.Name, command.Container, strings.Join(containers, ", "))
	}

	grant.Status.Commands = append(grant.Status.Commands, agentv1.AccessCommand{
		StartedAt: r.hubTime(grant, l), Container: command.Container, Exec: command.Exec, Terminal: command.Terminal,
	})
	if err := r.client.Status().Update(ctx, grant); err != nil {
		return nil, nil, fmt.Errorf("putting the command on record: %w", err)
	}
	return grant, l, nil
}

// run runs a command or reads a log as the grant's alias, with none of the agent's own rights.
func run(
	ctx context.Context, config *rest.Config, grant *agentv1.AccessGrant, command messaging.Command, streams msgexec.Streams,
) (int, error) {
	config = rest.CopyConfig(config)
	config.Impersonate = rest.ImpersonationConfig{UserName: alias(grant)}
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return 0, fmt.Errorf("making a client: %w", err)
	}
	if command.Log == nil {
		request := core.RESTClient().Post().Namespace(grant.Spec.Target.Namespace).Resource("pods").Name(grant.Status.Pod)
		return execute(ctx, config, request, command, streams)
	}

	asked := command.Log
	options := &corev1.PodLogOptions{
		Container: command.Container, Follow: asked.Follow, Previous: asked.Previous, Timestamps: asked.Timestamps, TailLines: asked.Tail,
	}
	if asked.Since > 0 {
		options.SinceSeconds = new(int64(math.Ceil(asked.Since.Seconds())))
	}
	lines, err := core.Pods(grant.Spec.Target.Namespace).GetLogs(grant.Status.Pod, options).Stream(ctx)
	if err != nil {
		return 0, err
	}
	defer lines.Close()
	_, err = io.Copy(streams.Stdout, lines)
	return 0, err
}
