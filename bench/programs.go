package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"syscall"
	"time"
)

const module = "github.com/keyshift-dev/keyshift/bench"

// programs is a folder of built programs, in which they also run.
type programs string

// input is the file that a contender loads.
func (p programs) input() string { return filepath.Join(string(p), "events.jsonl") }

// stdout is the file that holds the output of the last program run.
func (p programs) stdout() string { return filepath.Join(string(p), "stdout") }

// build compiles the contenders, and the program that measures them.
func (p programs) build(ctx context.Context, contenders []contender) error {
	arguments := []string{"build", "-o", string(p), module + "/measure"}
	for _, c := range contenders {
		arguments = append(arguments, c.program)
	}
	if out, err := exec.CommandContext(ctx, "go", arguments...).CombinedOutput(); err != nil {
		return fmt.Errorf("build the contenders (run the benchmark from bench/): %w\n%s", err, out)
	}
	return nil
}

// usage is what a child process took.
type usage struct {
	Seconds    float64 `json:"seconds"`
	CPUSeconds float64 `json:"cpuSeconds"`
	PeakMiB    float64 `json:"peakMiB"`
}

// run runs a built package to its end, which must be the given exit code. The child has dummy credentials and none of the caller's settings.
func (p programs) run(ctx context.Context, endpoint, program string, arguments []string, exit int) (usage, error) {
	dir := string(p)
	file := filepath.Join(dir, "usage.json")
	cmd := exec.CommandContext(ctx, filepath.Join(dir, "measure"), append([]string{file, filepath.Join(dir, path.Base(program))}, arguments...)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // Lets measure end its child.
	cmd.Dir, cmd.Env = dir, []string{
		"HOME=" + dir, "TMPDIR=" + dir, "AWS_ACCESS_KEY_ID=local", "AWS_SECRET_ACCESS_KEY=local", "AWS_REGION=us-east-1",
		"AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL=" + endpoint,
	}
	stdout, err := os.Create(p.stdout())
	if err != nil {
		return usage{}, err
	}
	defer stdout.Close()
	var stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != exit {
		printed, _ := io.ReadAll(io.NewSectionReader(stdout, 0, 4<<10)) // It only adds to the error.
		return usage{}, fmt.Errorf("%w\n%s%s", cmp.Or(err, fmt.Errorf("exit status 0, not %d", exit)), &stderr, printed)
	}
	return readJSON[usage](file)
}

func readJSON[T any](file string) (v T, _ error) {
	text, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(text, &v)
	}
	return v, err
}

// ownCPU returns the CPU time that this process, and so the endpoint, has used.
func ownCPU() time.Duration {
	var self syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &self) // Fails only for bad arguments.
	return time.Duration(self.Utime.Nano() + self.Stime.Nano())
}
