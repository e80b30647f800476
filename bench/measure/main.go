//go:build unix

// Command measure runs a program, and writes its time, CPU time and peak memory to a file as JSON.
//
//	measure FILE PROGRAM [ARGUMENT...]
//
// The harness cannot ask the kernel itself: Linux starts a child's peak memory at its parent's, and the harness holds
// the tables. This process is small.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 {
		log.Fatal("usage: measure FILE PROGRAM [ARGUMENT...]")
	}
	code, err := measure(os.Args[1], os.Args[2], os.Args[3:])
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

// measure returns the program's exit code.
func measure(file, program string, arguments []string) (int, error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cmd := exec.CommandContext(ctx, program, arguments...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	start := time.Now()
	if err := cmd.Run(); err != nil && cmd.ProcessState.ExitCode() < 1 {
		return 0, err
	}
	elapsed, state := time.Since(start), cmd.ProcessState
	peak := float64(state.SysUsage().(*syscall.Rusage).Maxrss) / 1024
	if runtime.GOOS == "darwin" { // It counts bytes where others count KiB.
		peak /= 1024
	}
	return state.ExitCode(), os.WriteFile(file, fmt.Appendf(nil, `{"seconds":%g,"cpuSeconds":%g,"peakMiB":%g}`,
		elapsed.Seconds(), (state.UserTime()+state.SystemTime()).Seconds(), peak), 0o600)
}
