package operate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"filippo.io/age"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pennant.dev/pennant/charts"
	"pennant.dev/pennant/hub/internal/cli/backup"
	"pennant.dev/pennant/hub/internal/cli/input"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/print"
	"pennant.dev/pennant/hub/internal/cli/session"
	"pennant.dev/pennant/hub/internal/cli/view"
	"pennant.dev/pennant/hub/internal/source/helm"
)

type backupOptions struct {
	recipients, recipientFiles []string
	overwrite, unencrypted     bool
}

func backupCommand(s *session.Session) *cobra.Command {
	var o backupOptions
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the hub's whole state, its CA included, in one file",
		Long: `Save the hub's whole state in one file, or with - on standard output. The hub keeps running.

The file holds the hub's CA, and every Secret and ConfigMap of the namespaces where Apps are honoured.
Whoever reads it can pose as the hub, so it needs a key from age-keygen to encrypt it to, or else --unencrypted.`,
		Example: `  age-keygen -o backup.key && age-keygen -y backup.key > backup.pub
  pennant backup hub.backup --recipients-file backup.pub`,
		Args:              session.Arguments(1, 1, "the file to write, or - for standard output"),
		ValidArgsFunction: session.CompleteFiles,
		RunE:              func(cmd *cobra.Command, args []string) error { return runBackup(cmd.Context(), s, args[0], &o) },
	}
	cmd.Flags().StringArrayVarP(&o.recipients, "recipient", "r", nil, "encrypt to this age public `key` (repeatable)")
	cmd.Flags().StringArrayVarP(&o.recipientFiles, "recipients-file", "R", nil, "encrypt to the age public keys in `file` (repeatable)")
	cmd.Flags().BoolVar(&o.overwrite, "overwrite", false, "replace FILE if it exists, once the new backup is whole")
	cmd.Flags().BoolVar(&o.unencrypted, "unencrypted", false, "write the hub's CA and the Secrets in the clear")
	cmd.MarkFlagsMutuallyExclusive("unencrypted", "recipient")
	cmd.MarkFlagsMutuallyExclusive("unencrypted", "recipients-file")
	return cmd
}

func runBackup(ctx context.Context, s *session.Session, path string, o *backupOptions) error {
	recipients, err := o.parseRecipients(s.In)
	if err != nil {
		return err
	}
	if len(recipients) == 0 && !o.unencrypted {
		return errors.New(`a backup holds the hub's CA and Secrets, so it needs a key to encrypt it to. To make one:
  age-keygen -o backup.key && age-keygen -y backup.key > backup.pub
then add --recipients-file backup.pub. To write the backup in the clear, add --unencrypted`)
	}
	if err := checkDestination(s, path, o.overwrite); err != nil {
		return err
	}
	installed, err := findHub(ctx, s)
	if err != nil {
		return err
	}
	hub, err := installed.describe()
	if err != nil {
		return err
	}
	taken, err := backup.Take(ctx, installed.Config, hub)
	if err != nil {
		return err
	}
	write := func(w io.Writer) error { return taken.Write(w, recipients) }
	if path == "-" {
		err = write(s.Out)
	} else {
		err = writeWhole(path, write)
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	s.Say("Backed up %s.", contents(taken))
	if o.unencrypted {
		s.Say("warning: the backup is not encrypted, and whoever reads it can pose as the hub.")
	}
	return nil
}

func contents(b *backup.Backup) string {
	return fmt.Sprintf("%s, %s and %s", view.Count(b.Count(kube.ClusterKind.Name), "cluster"),
		view.Count(b.Count(kube.AppKind.Name), "App"), view.Count(b.Count("Secret"), "Secret"))
}

// parseRecipients never quotes a key in an error, since a private one may have been given by mistake.
func (o *backupOptions) parseRecipients(stdin io.Reader) (all []age.Recipient, err error) {
	const wanted = "age public keys, which start with age1; 'age-keygen -y KEYFILE' prints one"
	for _, key := range o.recipients {
		parsed, err := age.ParseRecipients(strings.NewReader(strings.TrimSpace(key)))
		if err != nil {
			return nil, errors.New("--recipient takes " + wanted)
		}
		all = append(all, parsed...)
	}
	for _, path := range o.recipientFiles {
		keys, err := keyFile(path, stdin)
		if err != nil {
			return nil, fmt.Errorf("--recipients-file: %w", err)
		}
		parsed, err := age.ParseRecipients(keys)
		if err != nil {
			return nil, fmt.Errorf("--recipients-file: each line of %s must hold one of the %s", path, wanted)
		}
		all = append(all, parsed...)
	}
	return all, nil
}

// keyFile drops the spaces that pasting leaves around a key, which age would refuse.
func keyFile(path string, stdin io.Reader) (io.Reader, error) {
	text, err := input.Text(path, stdin)
	var trimmed bytes.Buffer
	for line := range bytes.Lines(text) {
		fmt.Fprintf(&trimmed, "%s\n", bytes.TrimSpace(line))
	}
	return &trimmed, err
}

func checkDestination(s *session.Session, path string, overwrite bool) error {
	if path == "-" {
		if print.IsScreen(s.Out) {
			return errors.New("a backup is not text; name a file, or redirect standard output")
		}
		return nil
	}
	switch existing, err := os.Stat(path); {
	case err != nil:
		_, err = os.Stat(filepath.Dir(path))
		return err
	case !existing.Mode().IsRegular():
		return fmt.Errorf("%s is not a plain file; name one, or - for standard output", path)
	case !overwrite:
		return fmt.Errorf("%s exists; name another file, or add --overwrite", path)
	default:
		return nil
	}
}

// writeWhole leaves either the whole new file, which only its owner can read, or whatever was there before.
func writeWhole(path string, write func(io.Writer) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".pennant-backup-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// describe returns the hub's settings. It reads them from the Deployment's flags if there is no Helm release, as under Argo CD.
func (h *hubInstallation) describe() (backup.Hub, error) {
	release, err := helm.OpenRelease(h.Config, h.namespace, charts.Hub)
	if err != nil {
		return backup.Hub{}, err
	}
	hub := backup.Hub{
		Namespace: h.namespace, AdminNamespaces: h.flag("admin-namespace"),
		TLSSecret: strings.Join(h.flag("tls-secret"), ""), Values: release.Values(),
	}
	if release.Exists() || h.deployment == nil {
		return hub, nil
	}
	return hub, errors.Join(
		unstructured.SetNestedStringSlice(hub.Values, h.flag("address"), "addresses"),
		unstructured.SetNestedStringSlice(hub.Values, hub.AdminNamespaces, "adminNamespaces"),
		unstructured.SetNestedStringSlice(hub.Values, h.flag("also-trust"), "tls", "alsoTrust"),
		unstructured.SetNestedField(hub.Values, hub.TLSSecret, "tls", "secretName"),
	)
}
