package fleet

import (
	"context"
	"path/filepath"
)

// UseBin replaces Options.Bin for every later command and install. Running programs stay as
// they are: ConfigureHub then upgrades the hub, and ReplaceAgent an agent.
func (f *Fleet) UseBin(bin string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.bin = bin
}

// ReplaceAgent does for a local agent what Kubernetes does for a pod after `pennant upgrade`.
// It ends the agent's process, and starts the current binary with the arguments that the Deployment now has.
func (f *Fleet) ReplaceAgent(ctx context.Context, name string) error {
	agent, err := f.agent(name)
	if err != nil {
		return err
	}
	if _, err := f.prepare(ctx, agent); err != nil {
		return err
	}
	return f.provider.start(ctx, agent)
}

func (f *Fleet) binary(name string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return filepath.Join(f.bin, name)
}
