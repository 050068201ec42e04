// This is kube-scheduler with one more plugin, which has the faults that COST_FAULTS names.
// Each fault touches only the pods of one workload of the cost step.
package main

import (
	"context"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	objects "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/component-base/cli"
	_ "k8s.io/component-base/metrics/prometheus/clientgo"
	_ "k8s.io/component-base/metrics/prometheus/version"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
)

var (
	faults    = os.Getenv("COST_FAULTS")
	micros, _ = strconv.Atoi(os.Getenv("COST_MICROSECONDS"))
	kept      [][]byte
)

type costly struct{ handle fwk.Handle }

func (costly) Name() string { return "Costly" }

func (costly) Unreserve(context.Context, fwk.CycleState, *v1.Pod, string) {}

func (c costly) Reserve(ctx context.Context, _ fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	spec, affinity := pod.Spec, pod.Spec.Affinity
	switch {
	case len(spec.TopologySpreadConstraints) > 0 && strings.Contains(faults, "cpu"):
		burnCPU()
	case len(spec.InitContainers) > 0 && strings.Contains(faults, "heap"):
		keepMemory()
	case affinity != nil && affinity.PodAntiAffinity != nil && strings.Contains(faults, "goroutine"):
		go waitForEver()
	case len(spec.ResourceClaims) > 0 && strings.Contains(faults, "request"):
		_, _ = c.handle.ClientSet().CoreV1().Nodes().Get(ctx, node, metav1.GetOptions{})
	}
	return nil
}

func burnCPU() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var began time.Duration
	for {
		var clock unix.Timespec
		_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &clock)
		if began == 0 {
			began = time.Duration(clock.Nano())
		}
		if time.Duration(clock.Nano())-began > time.Duration(micros)*time.Microsecond {
			return
		}
		for i := 0; i < 20000; i++ {
		}
	}
}

func keepMemory() { kept = append(kept, make([]byte, 5000)) }

func waitForEver() { time.Sleep(24 * time.Hour) }

func main() {
	plugin := func(_ context.Context, _ objects.Object, handle fwk.Handle) (fwk.Plugin, error) {
		return costly{handle}, nil
	}
	os.Exit(cli.Run(app.NewSchedulerCommand(app.WithPlugin("Costly", plugin))))
}
