package cli_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/emulator"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/testkit"
)

// movingStage is the sports example on an emulator of its own, held where stores write both tables.
type movingStage struct {
	t             *testing.T
	proxy         *faults.Proxy
	endpoint, dir string
}

func newMovingStage(t *testing.T) *movingStage {
	proxy := faults.Wrap(emulator.New(emulator.Options{}).Service(), faults.Options{})
	listener := testkit.Must(wire.Listen(t.Context(), 0, proxy.Service()))(t)
	t.Cleanup(proxy.Close)
	t.Cleanup(listener.Close)
	s := &movingStage{t, proxy, listener.URL, t.TempDir()}
	s.exits(0, "up", "--to", "1")
	s.ask("PutItem", putEvent(0))
	s.exits(4, "up", "--hold")
	return s
}

func (s *movingStage) migrate(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), "migrate", append(args, "--stage", "local")...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), "ENDPOINT="+s.endpoint)
	return cmd
}

func (s *movingStage) exits(code int, args ...string) {
	s.t.Helper()
	cmd := s.migrate(args...)
	if out, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != code {
		s.t.Fatalf("migrate %q: %v, want exit code %d\n%s", args, err, code, out)
	}
}

// ask sends a request straight to the emulator.
func (s *movingStage) ask(op, body string) string {
	return string(s.proxy.Service()(wire.NewRequest("DynamoDB_20120810."+op, []byte(body))).Body)
}

// gatewayProcess is a running `migrate gateway`.
type gatewayProcess struct {
	*exec.Cmd
	t         *testing.T
	url, port string
	log       io.Reader
}

func (s *movingStage) gateway() *gatewayProcess {
	s.t.Helper()
	cmd := s.migrate("gateway", "--speaks", "1", "--port", "0")
	log := bufio.NewReader(testkit.Must(cmd.StderrPipe())(s.t))
	cmd.Stdout = cmd.Stderr
	testkit.OK(s.t, cmd.Start())
	line, _ := log.ReadString('\n')
	url := regexp.MustCompile(`http://127\.0\.0\.1:(\d+)`).FindStringSubmatch(line)
	if url == nil {
		s.t.Fatalf("the gateway says %s", line)
	}
	return &gatewayProcess{cmd, s.t, url[0], url[1], log}
}

// send gives the zero Reply if no answer comes.
func (g *gatewayProcess) send(op, body string) wire.Reply {
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	reply, _ := wire.Send(g.t.Context(), client, g.url, wire.NewRequest("DynamoDB_20120810."+op, []byte(body)))
	return reply
}

func eventKey(date int) string {
	return fmt.Sprintf(`"homeTeam":{"S":"Secret United"},"eventDate":{"N":"%d"}`, date)
}

func putEvent(date int) string {
	return `{"TableName":"EVENT","Item":{` + eventKey(date) + `,"awayTeam":{"S":"Secret City"},"city":{"S":"Lima"}}}`
}

func TestAGatewayReportsItsHealthDrainsAndLogsNoItem(t *testing.T) {
	t.Parallel()
	s := newMovingStage(t)
	g := s.gateway()
	s.exits(0, "gateway", "--probe", "--port", g.port)
	if reply := g.send("PutItem", strings.Replace(putEvent(1), "Secret City", "Secret United", 1)); !strings.Contains(string(reply.Body), "ValidationException") {
		t.Errorf("a team that plays itself gives %s", reply.Body)
	}

	s.proxy.On(faults.Match{Table: "sports-ledger"}, faults.Fail("AccessDeniedException", "denied"))
	for g.send("PutItem", putEvent(1)).OK() { // The lease runs out.
		time.Sleep(100 * time.Millisecond)
	}
	s.exits(1, "gateway", "--probe", "--port", g.port)
	s.proxy.Clear()

	gate, answer := faults.NewGate(), make(chan wire.Reply)
	s.proxy.On(faults.Match{Op: "TransactWriteItems"}, faults.HoldRequest(gate))
	go func() { answer <- g.send("PutItem", putEvent(2)) }()
	<-gate.Arrived()
	testkit.OK(t, g.Process.Signal(syscall.SIGTERM))
	for g.send("ListTables", "{}").OK() {
		time.Sleep(10 * time.Millisecond)
	}
	if gate.Release(); !(<-answer).OK() {
		t.Error("a write that began before SIGTERM fails")
	}
	if log := string(testkit.Must(io.ReadAll(g.log))(t)); strings.Contains(log, "Secret") {
		t.Errorf("it logged %s", log)
	}
	testkit.OK(t, g.Wait())
}

// Each writer adds events and counts them. It sends a transaction that got no answer again, with its token, to the next gateway.
func TestKillingAGatewayLosesNoAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	const writers, each = 3, 12
	s := newMovingStage(t)
	var done [writers]int
	work := func(g *gatewayProcess) (all *sync.WaitGroup) {
		all = new(sync.WaitGroup)
		for w := range writers {
			all.Go(func() {
				for ; done[w] < each; done[w]++ {
					date := 1 + w*each + done[w]
					if !g.send("TransactWriteItems", fmt.Sprintf(`{"ClientRequestToken":"%d","TransactItems":[{"Put":%s},{"Update":{"TableName":"EVENT","Key":{%s},
						"UpdateExpression":"ADD eventId :1","ExpressionAttributeValues":{":1":{"N":"1"}}}}]}`, date, putEvent(date), eventKey(0))).OK() {
						return
					}
				}
			})
		}
		return all
	}
	// One gateway dies with a commit on its way, which lands later, and one with a commit that has landed.
	for _, hold := range []func(*faults.Gate) faults.Fault{faults.HoldRequest, faults.HoldReply} {
		g, gate := s.gateway(), faults.NewGate()
		commits := func(r faults.Request) bool { return strings.Contains(string(r.Body), "EVENT_ALTERNATE") }
		s.proxy.On(faults.Match{Op: "TransactWriteItems", When: commits, Skip: 4, Times: 1}, hold(gate))
		all := work(g)
		<-gate.Arrived()
		testkit.OK(t, g.Process.Kill())
		_ = g.Wait() // It was killed.
		all.Wait()
		gate.Release()
	}
	g := s.gateway()
	work(g).Wait()
	testkit.OK(t, g.Process.Signal(syscall.SIGTERM))
	testkit.OK(t, g.Wait())

	for table, copies := range map[string]int{"EVENT": 1, "EVENT_ALTERNATE": 2} {
		all := s.ask("Scan", `{"TableName":"`+table+`"}`)
		if strings.Count(all, `"eventDate"`) != copies*(1+writers*each) || strings.Count(all, fmt.Sprintf(`"eventId":{"N":"%d"}`, writers*each)) != copies {
			t.Errorf("after %v writes, %s holds %s", done, table, all)
		}
	}
	s.exits(0, "verify")
}
