// Command gateway measures what the process `keyshift gateway` adds to a request at rest. The same
// requests go to an emulator directly and through the gateway, by turns.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/examples/sports"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/emulator"
	"github.com/keyshift-dev/keyshift/migrations"
)

func main() {
	count := flag.Int("requests", 20_000, "how many requests each measurement sends")
	flag.Parse()
	if err := run(context.Background(), max(*count, 100)); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, count int) error {
	dir, err := os.MkdirTemp("", "keyshift-gateway-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	program := filepath.Join(dir, "keyshift")
	if out, err := exec.CommandContext(ctx, "go", "build", "-C", "..", "-o", program, "./cmd/keyshift").CombinedOutput(); err != nil {
		return fmt.Errorf("build keyshift (run this in bench): %w\n%s", err, out)
	}
	direct, err := deploy(ctx, dir)
	if err != nil {
		return err
	}
	defer direct.Close()

	cmd := exec.CommandContext(ctx, program, "gateway", "--model", "sports", "--stage", "local", "--endpoint", direct.URL, "--speaks", "1", "--port", "0")
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1")
	messages, err := cmd.StderrPipe()
	began := time.Now()
	if err = errors.Join(err, cmd.Start()); err != nil {
		return err
	}
	line, _ := bufio.NewReader(messages).ReadString('\n')
	started, through := time.Since(began), regexp.MustCompile(`http://[\d.:]+\d`).FindString(line)
	err = measure(ctx, count, direct.URL, through)
	if err = errors.Join(err, cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()); err != nil {
		return fmt.Errorf("%w; the gateway said %s", err, line)
	}
	cpu, peak := cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime(), cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "linux" {
		peak <<= 10
	}
	fmt.Printf("%.0f requests for each second of the gateway's CPU; started in %s; peak memory %d MiB\n", float64(2*count)/cpu.Seconds(), started.Round(time.Millisecond), peak>>20)
	return nil
}

// deploy serves an emulator that has the sports example at step 1.
func deploy(ctx context.Context, dir string) (*wire.Listener, error) {
	h, err := sports.History()
	if err != nil {
		return nil, err
	}
	service := emulator.New(emulator.Options{}).Service()
	stage := design.Stage{Name: design.LocalName, Timing: design.Timing{RouteLease: 30 * time.Second}}
	runner, err := migrations.New(migrations.Config{History: h[:1], Stage: stage, AWS: emulator.InProcess(service), WorkDir: dir})
	if err != nil {
		return nil, err
	}
	if _, err := runner.Up(ctx, migrations.UpOptions{}); err != nil {
		return nil, err
	}
	return wire.Listen(ctx, 0, service)
}

// measure sends count requests one at a time to each endpoint, and then count more through the gateway, 16 at a time.
func measure(ctx context.Context, count int, direct, through string) error {
	const key = `"homeTeam":{"S":"Chile"},"eventDate":{"N":"1710000000"}`
	requests := []wire.Request{
		wire.NewRequest("DynamoDB_20120810.PutItem", []byte(`{"TableName":"EVENT","Item":{`+key+`,"awayTeam":{"S":"Peru"},"city":{"S":"Santiago"},"eventId":{"N":"1"}}}`)),
		wire.NewRequest("DynamoDB_20120810.GetItem", []byte(`{"TableName":"EVENT","Key":{`+key+`}}`)),
	}
	client := wire.NewClient()
	send := func(url string, i int) error {
		reply, err := wire.Send(ctx, client, url, requests[i%len(requests)])
		if err == nil && !reply.OK() {
			err = errors.New(string(reply.Body))
		}
		return err
	}
	times := map[string][]time.Duration{}
	for i := range count {
		for _, url := range []string{direct, through} {
			began := time.Now()
			if err := send(url, i); err != nil {
				return err
			}
			times[url] = append(times[url], time.Since(began))
		}
	}
	slices.Sort(times[direct])
	slices.Sort(times[through])
	added := func(percent int) time.Duration {
		return times[through][count*percent/100] - times[direct][count*percent/100]
	}
	fmt.Printf("the gateway adds %s at the median and %s at the 99th percentile\n", added(50), added(99))
	var load errgroup.Group
	load.SetLimit(16)
	for i := range count {
		load.Go(func() error { return send(through, i) })
	}
	return load.Wait()
}
