package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"pennant.dev/pennant/agent/internal/imagestore"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/imageref"
)

// reloadEvery is how often staged images are given to the stores that lack them, such as that of a node that has just returned.
const reloadEvery = 15 * time.Second

// Request says which images to deliver for some content.
type Request struct {
	App      agentv1.AppReference
	Revision int64
	// Required has each image's name. It is false for one that the content can do without.
	Required map[string]bool
	// Resolved are images of this revision that the hub has named before.
	Resolved []agentv1.Image
	// Running are those of the App's installation, which the stores are kept in step with anyway.
	Running  []agentv1.Image
	Rollback bool
	// Grace is how long the hub may refuse an image before the job fails, and how long a rollback waits for a store.
	Grace time.Duration
}

// Progress says how far a job is.
type Progress struct {
	State   agentv1.StagingState
	Message string
	// Images are those that the hub has named, and that have not been given up, by name.
	Images []agentv1.Image
}

// Job delivers the images of one request, and keeps them in every store until it is stopped.
type Job struct {
	*Deliverer
	request Request
	changed func()
	// Stop ends the job. What has arrived stays in the stores.
	Stop context.CancelFunc

	mu     sync.Mutex
	state  agentv1.StagingState
	images map[string]agentv1.Image
	// activity says what is being done, and obstacle why that is not getting on.
	activity, obstacle string
	failure, warning   string
}

// Start starts a job. It calls changed whenever the job's state changes.
func (d *Deliverer) Start(ctx context.Context, request Request, changed func()) *Job {
	request.Required = maps.Clone(request.Required)
	j := &Job{Deliverer: d, request: request, changed: changed, state: agentv1.StagingPulling, images: map[string]agentv1.Image{}}
	for _, image := range request.Resolved {
		if _, named := request.Required[image.Name]; named {
			j.images[image.Name] = image
		}
	}
	ctx, j.Stop = context.WithCancel(ctx)
	go j.run(ctx)
	return j
}

// Progress may be called at any time.
func (j *Job) Progress() Progress {
	j.mu.Lock()
	defer j.mu.Unlock()
	progress := Progress{State: j.state, Message: cmp.Or(j.activity, "asking the hub for the images' digests") + j.obstacle}
	switch j.state {
	case agentv1.StagingStaged:
		progress.Message = j.warning
	case agentv1.StagingFailed:
		progress.Message = j.failure
	}
	progress.Images = slices.SortedFunc(maps.Values(j.images), func(a, b agentv1.Image) int { return cmp.Compare(a.Name, b.Name) })
	return progress
}

func (j *Job) update(change func()) {
	j.mu.Lock()
	before := j.state
	change()
	differs := j.state != before
	j.mu.Unlock()
	if differs {
		j.changed()
	}
}

func (j *Job) run(ctx context.Context) {
	if count := len(j.request.Required); count > agentv1.MaxImages {
		j.fail(fmt.Sprintf("The App has %d images, and the hub delivers at most %d; split the App", count, agentv1.MaxImages))
		return
	}
	if len(j.request.Required) > 0 && !j.site.Enabled() {
		j.fail("The hub delivers this App's images, and " + imagestore.ErrNotEnabled.Error())
		return
	}
	j.askAhead(ctx)
	// Every name is resolved first, so that a missing image costs no data.
	if j.completeAll(ctx, j.resolve) != nil {
		return
	}
	for _, image := range j.Progress().Images {
		context.AfterFunc(ctx, j.site.Keep(image))
	}
	if j.completeAll(ctx, j.load) != nil {
		return
	}
	j.update(func() { j.state = agentv1.StagingStaged })

	for wait := reloadEvery; sleep(ctx, wait) == nil; {
		wait = reloadEvery
		for _, image := range j.Progress().Images {
			// Any other failure shows on the pod that pulls the image on that node.
			if errors.Is(j.site.Load(ctx, image, j.sourceFor(j.request.App), nil), imagestore.ErrCorrupt) {
				wait = afterCorruption
			}
		}
	}
}

// askAhead asks the hub all that the job will need to know at once, to save round trips. A failure is met again later.
func (j *Job) askAhead(ctx context.Context) {
	var asking sync.WaitGroup
	defer asking.Wait()
	for name := range j.request.Required {
		asking.Go(func() { _ = j.resolve(ctx, name) })
	}
	if session := j.session(); session != nil && len(j.request.Required) > len(j.request.Resolved) {
		asking.Go(func() { _ = j.link.refresh(ctx, session) })
	}
}

func (j *Job) completeAll(ctx context.Context, step func(context.Context, string) error) error {
	for _, name := range slices.Sorted(maps.Keys(j.request.Required)) {
		if err := j.complete(ctx, name, step); err != nil {
			return err
		}
	}
	return nil
}

// complete repeats a step for one image until it works, or the image is given up. Its only error is that of ctx.
func (j *Job) complete(ctx context.Context, name string, step func(context.Context, string) error) error {
	history := failures{since: time.Now(), grace: j.request.Grace}
	for {
		err := step(ctx, name)
		if err == nil || ctx.Err() != nil {
			j.setObstacle(nil)
			return ctx.Err()
		}
		failed := history.add(err, j.clock.Now())
		message := fmt.Sprintf("Image %s cannot be delivered: %v", imageref.Shown(name), err)
		switch {
		// A store in trouble holds up no rollback. Its node may well have the image from when it last ran.
		case j.request.Rollback && failed.storeLost:
			j.update(func() { j.warning = cmp.Or(j.warning, message) })
			return nil
		case (failed.lasting || refused(err)) && !j.request.Required[name]:
			delete(j.request.Required, name)
			j.update(func() { delete(j.images, name); j.warning = cmp.Or(j.warning, message) })
			return nil
		case failed.lasting:
			j.fail(message)
		default:
			j.setObstacle(err)
		}
		if err := sleep(ctx, failed.retryIn); err != nil {
			return err
		}
	}
}

func (j *Job) fail(message string) {
	j.update(func() { j.state, j.failure = agentv1.StagingFailed, message })
}

// setObstacle says why the job is not getting on, or with nil that it is. Either ends a failure.
func (j *Job) setObstacle(err error) {
	j.update(func() {
		if j.state, j.obstacle = agentv1.StagingPulling, ""; err != nil {
			j.obstacle = "; waiting, because " + err.Error()
		}
	})
}

func (j *Job) image(name string) (agentv1.Image, bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	image, found := j.images[name]
	return image, found
}

func (j *Job) resolve(ctx context.Context, name string) error {
	if _, resolved := j.image(name); resolved {
		return nil
	}
	if _, err := imageref.Parse(name); err != nil {
		return err
	}
	session := j.session()
	if session == nil {
		return errNotEnrolled
	}
	image, err := session.Image(ctx, messaging.ImageRequest{App: j.request.App, Revision: j.request.Revision, Name: name})
	if err == nil {
		j.update(func() { j.images[name] = image })
	}
	return err
}

func (j *Job) load(ctx context.Context, name string) error {
	image, _ := j.image(name)
	if slices.Contains(j.request.Running, image) {
		return nil
	}
	from := &source{Deliverer: j.Deliverer, app: j.request.App, anyTime: j.request.Rollback, waiting: j.setObstacle}
	j.update(func() { j.activity = "reading the manifest of " + name })
	return j.site.Load(ctx, image, from, func(have, need int64) {
		// Each new message is a report and a write on the hub, so the share moves in tenths.
		share := 10 * (10 * have / max(need, 1))
		j.update(func() {
			j.activity = fmt.Sprintf("%d%% of the %.1f MB of %s has arrived", share, float64(need)/1e6, name)
		})
	})
}
