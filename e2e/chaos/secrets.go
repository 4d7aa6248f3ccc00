package chaos

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const (
	// passwordSecret is the Secret on the hub that every copy is made from.
	passwordSecret = "chaos-password"
	// passwordType sets the copies apart from a cluster's other Secrets, since a copy keeps its type.
	passwordType = "chaos.pennant.dev/password"
)

var onlyCopies = client.MatchingFields{"type": passwordType}

// storePassword makes the Secret on the hub match the edit log.
func (s *soak) storePassword(ctx context.Context) error {
	password := s.editLog.rotations.Load()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: passwordSecret}}
	result, err := controllerutil.CreateOrUpdate(ctx, s.hub(), secret, func() error {
		secret.Type = passwordType
		secret.Data = map[string][]byte{"password": strconv.AppendInt(nil, password, 10)}
		return nil
	})
	if err == nil && result != controllerutil.OperationResultNone {
		s.note("rotated the Secret to password %d", password)
		s.count(func(tally *Tally) { tally.Edits++ })
	}
	return err
}

func passwordOf(secret *corev1.Secret) int64 {
	password, _ := strconv.ParseInt(string(secret.Data["password"]), 10, 64) // storePassword wrote a number
	return password
}

// copiedToMembers says whether each cluster has exactly the copies that an App should have there, with the newest password.
func (s *soak) copiedToMembers(ctx context.Context, app string) error {
	wanted, newest := s.editLog.of(app).wanted(), s.editLog.rotations.Load()
	for _, member := range s.Members {
		var copies corev1.SecretList
		if err := s.Fleet.Cluster(member).List(ctx, &copies, client.InNamespace(app), onlyCopies); err != nil {
			return err
		}
		var names, want []string
		for _, copied := range copies.Items {
			if password := passwordOf(&copied); password != newest {
				return fmt.Errorf("on %s, Secret %s has password %d, and should have %d", member, copied.Name, password, newest)
			}
			names = append(names, copied.Name)
		}
		if wanted.selects(member) {
			want = wanted.copies(app)
		}
		if !slices.Equal(names, want) {
			return fmt.Errorf("%s has the Secrets %q, and should have %q", member, names, want)
		}
	}
	return nil
}

// passwordLog holds the last state of every copy that one cluster has had, deleted copies included.
type passwordLog map[client.ObjectKey]*corev1.Secret

// judge fails if a copy is given an older password than the same App already had on the cluster, under any name.
func (l passwordLog) judge(member string, copied *corev1.Secret) error {
	key, password := client.ObjectKeyFromObject(copied), passwordOf(copied)
	if before := l[key]; before != nil && before.UID == copied.UID && passwordOf(before) == password {
		return nil
	}
	for _, other := range l {
		// A watch that starts again lists the copies by name, not in the order of their writes.
		if other.Namespace == copied.Namespace && passwordOf(other) > password && etcdRevision(other) < etcdRevision(copied) {
			return fmt.Errorf("on %s, Secret %s was given password %d after %s had %d",
				member, key, password, other.Name, passwordOf(other))
		}
	}
	l[key] = copied
	return nil
}

// judgeDeletedCopy fails if the version that the cluster runs needs the copy, or if the version that it would roll back to does.
func (s *soak) judgeDeletedCopy(ctx context.Context, member string, copied *corev1.Secret) error {
	app := copied.Namespace
	var object corev1.ConfigMap
	if err := await(ctx, "the page of "+app+" on "+member, func(ctx context.Context) error {
		return client.IgnoreNotFound(s.Fleet.Cluster(member).Get(ctx, client.ObjectKey{Namespace: app, Name: "page"}, &object))
	}); err != nil {
		return err
	}
	editions, running := s.editLog.of(app), pageOf(&object).version
	inUse := slices.Concat(editions[running].copies(app), editions.lastGood(running).copies(app))
	if slices.Contains(inUse, copied.Name) && !editions.leaves(member, running) {
		return fmt.Errorf("on %s, Secret %s was deleted while version %d of %s needed it", member, copied.Name, running, app)
	}
	return nil
}

// etcdRevision orders the writes to one cluster.
func etcdRevision(object client.Object) int64 {
	revision, _ := strconv.ParseInt(object.GetResourceVersion(), 10, 64) // an API server on etcd gives a number
	return revision
}
