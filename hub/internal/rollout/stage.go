package rollout

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// stage is a stage's members, by standing.
type stage struct {
	fleetv1.Stage
	size     int
	clusters [silentInAttempt + 1][]Observation
}

func stagesOf(spec *fleetv1.Rollout) []stage {
	stages := make([]stage, len(spec.Stages)+1)
	for i, each := range spec.Stages {
		stages[i].Stage = each
	}
	stages[len(spec.Stages)].Name = fleetv1.LastStage
	return stages
}

func (s *stage) add(cluster Observation, progress progress) {
	s.clusters[progress] = append(s.clusters[progress], cluster)
	s.size++
}

// unfinished returns the members that the stage still waits for.
func (s *stage) unfinished() []Observation {
	return slices.Concat(s.clusters[changing], s.clusters[waiting], s.clusters[queued])
}

// hasSucceeded says whether a member that has been ready on the target still counts. Without one, nothing soaks.
func (s *stage) hasSucceeded() bool {
	return len(s.clusters[ready]) > 0 || slices.ContainsFunc(s.clusters[changing], func(o Observation) bool { return o.Entry.Attempt.Succeeded })
}

// toStart returns the members whose turn it is.
func (s *stage) toStart() []string {
	free := s.size
	if s.MaxConcurrent != nil {
		free = Share(*s.MaxConcurrent, s.size)
	}
	free -= len(s.clusters[changing]) + len(s.clusters[waiting])
	var names []string
	for _, cluster := range s.clusters[queued] {
		if cluster.HasReported && len(names) < free {
			names = append(names, cluster.Name)
		}
	}
	return names
}

func (s *stage) status() fleetv1.StageStatus {
	count := func(progress progress) int32 { return int32(len(s.clusters[progress])) }
	return fleetv1.StageStatus{
		Name: s.Name, Members: int32(s.size),
		Queued: count(queued), Changing: count(changing), Waiting: count(waiting), Ready: count(ready),
		Failed: count(failed), Silent: count(silent) + count(silentInAttempt), Skipped: count(skipped),
	}
}

// Share turns a number, or a percentage of a total, into a count. It rounds up, and is at least 1.
func Share(amount intstr.IntOrString, total int) int {
	share, _ := intstr.GetScaledValueFromIntOrPercent(&amount, total, true) // the API server admits nothing else
	return max(share, 1)
}
