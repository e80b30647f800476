// Command gateway measures what the process `keyshift gateway` adds to a request at rest, and counts
// the requests that a gateway and a store make during a move (move.go).
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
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
	stage := design.Stage{Name: design.LocalName, Timing: design.Timing{RouteLease: 30 * time.Second}}
	service := emulator.New(emulator.Options{}).Service()
	if _, err := deploy(ctx, service, stage, dir); err != nil {
		return err
	}
	direct, err := wire.Listen(ctx, 0, service)
	if err != nil {
		return err
	}
	defer direct.Close()
	busy := count / 10 * connections
	return errors.Join(
		serve(ctx, program, direct.URL, count, func(through string) error { return oneAtATime(ctx, count, direct.URL, through) }),
		serve(ctx, program, direct.URL, busy, func(through string) error { return underLoad(ctx, busy, through) }),
		countRequests(ctx, dir))
}

// deploy gives an emulator the sports example at step 1.
func deploy(ctx context.Context, service wire.Service, stage design.Stage, dir string) (*migrations.Runner, error) {
	h, err := sports.History()
	if err != nil {
		return nil, err
	}
	runner, err := migrations.New(migrations.Config{History: h, Stage: stage, AWS: emulator.InProcess(service), WorkDir: dir})
	if err == nil {
		_, err = runner.Up(ctx, migrations.UpOptions{To: 1})
	}
	return runner, err
}

// serve runs a gateway on one core while use sends it count requests, and prints what the whole process cost.
func serve(ctx context.Context, program, endpoint string, count int, use func(url string) error) error {
	cmd := exec.CommandContext(ctx, program, "gateway", "--model", "sports", "--stage", "local", "--endpoint", endpoint, "--speaks", "1", "--port", "0")
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1")
	messages, err := cmd.StderrPipe()
	began := time.Now()
	if err = errors.Join(err, cmd.Start()); err != nil {
		return err
	}
	line, _ := bufio.NewReader(messages).ReadString('\n')
	started := time.Since(began)
	err = use(regexp.MustCompile(`http://[\d.:]+\d`).FindString(line))
	if err = errors.Join(err, cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()); err != nil {
		return fmt.Errorf("%w; the gateway said %s", err, line)
	}
	cpu, peak := cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime(), cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "linux" {
		peak <<= 10
	}
	fmt.Printf("  %.0f requests for each second of the gateway's CPU; started in %s; peak memory %d MiB\n", float64(count)/cpu.Seconds(), started.Round(time.Millisecond), peak>>20)
	return nil
}

const key = `"homeTeam":{"S":"Chile"},"eventDate":{"N":"1710000000"}`

var (
	client   = wire.NewClient()
	requests = []wire.Request{
		wire.NewRequest("DynamoDB_20120810.PutItem", []byte(`{"TableName":"EVENT","Item":{`+key+`,"awayTeam":{"S":"Peru"},"city":{"S":"Santiago"},"eventId":{"N":"1"}}}`)),
		wire.NewRequest("DynamoDB_20120810.GetItem", []byte(`{"TableName":"EVENT","Key":{`+key+`}}`)),
	}
)

// send sends a put and a get by turns.
func send(ctx context.Context, url string, i int) error {
	reply, err := wire.Send(ctx, client, url, requests[i%len(requests)])
	if err == nil && !reply.OK() {
		err = errors.New(string(reply.Body))
	}
	return err
}

// oneAtATime sends the same requests to each endpoint, by turns.
func oneAtATime(ctx context.Context, count int, direct, through string) error {
	times := map[string][]time.Duration{}
	for i := range count {
		for _, url := range []string{direct, through} {
			began := time.Now()
			if err := send(ctx, url, i); err != nil {
				return err
			}
			times[url] = append(times[url], time.Since(began))
		}
	}
	slices.Sort(times[direct])
	slices.Sort(times[through])
	added := func(percent int) time.Duration {
		return (times[through][count*percent/100] - times[direct][count*percent/100]).Round(time.Microsecond)
	}
	fmt.Printf("One request at a time: the gateway adds %s at the median and %s at the 99th percentile\n", added(50), added(99))
	return nil
}

// connections is how many the AWS SDK for JavaScript opens by default.
const connections = 50

// underLoad keeps the gateway busy.
func underLoad(ctx context.Context, count int, through string) error {
	var load errgroup.Group
	began := time.Now()
	for range connections {
		load.Go(func() error { return repeat(ctx, through, count/connections) })
	}
	err := load.Wait()
	fmt.Printf("%d requests at a time: %.0f a second, with the client and the emulator on the same machine\n", connections, float64(count)/time.Since(began).Seconds())
	return err
}

// repeat sends count requests on one connection. It spells them only once, to leave the gateway its core.
func repeat(ctx context.Context, url string, count int) error {
	host := strings.TrimPrefix(url, "http://")
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", host)
	if err != nil {
		return err
	}
	defer conn.Close()
	var texts [][]byte
	for _, r := range requests {
		texts = append(texts, fmt.Appendf(nil, "POST / HTTP/1.1\r\nHost: %s\r\nContent-Type: %s\r\nX-Amz-Target: %s\r\nContent-Length: %d\r\n\r\n%s",
			host, r.Header.Get("Content-Type"), r.Header.Get("X-Amz-Target"), len(r.Body), r.Body))
	}
	replies := bufio.NewReader(conn)
	for i := range count {
		if _, err := conn.Write(texts[i%len(texts)]); err != nil {
			return err
		}
		reply, err := http.ReadResponse(replies, nil)
		if err != nil {
			return err
		}
		if err := reply.Body.Close(); err != nil || reply.StatusCode != http.StatusOK { // Close reads the rest.
			return errors.Join(err, errors.New(reply.Status))
		}
	}
	return nil
}
