package design

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
)

// Format is the version of history files, of the designs in them, and of the
// key encodings that those name.
const Format = 1

// HeadFile is the file of a history that names its last step. Every new step
// rewrites it, so two branches that each add one conflict in version control.
const HeadFile = "HEAD"

// Step is one frozen design, which CloudFormation can reach from its parent's
// in one update.
type Step struct {
	Format int    `json:"format"`
	Number int    `json:"number"`
	Name   string `json:"name"`
	// Parent is the checksum of the step before.
	Parent string `json:"parent,omitempty"`
	// Contract marks a step that only removes. Any other step only adds.
	Contract bool `json:"contract,omitempty"`
	// Supersedes is the number of a step whose data, with that of the steps
	// between it and this one, a stage need not move if it has not yet.
	Supersedes int `json:"supersedes,omitempty"`
	// Reshapes lists the Go functions that move data in this step.
	Reshapes []Reshaping `json:"reshapes,omitempty"`
	// Changes says in words what the step does.
	Changes []string `json:"changes,omitempty"`
	Design  Design   `json:"design"`
	// Data is set for a step that changes records, and not the design.
	Data *DataChange `json:"data,omitempty"`
	// Seeded is set for a step whose function changes seeded records.
	Seeded *Seeded `json:"seeded,omitempty"`
}

// Reshaping records that a [Transform] turns each record of the entity From,
// which the step retires, into records of the entities To, which it adds.
type Reshaping struct {
	Name string   `json:"name"`
	From string   `json:"from"`
	To   []string `json:"to"`
}

// ID returns the step's file name without its extension, such as "0001_event".
func (s *Step) ID() string { return fmt.Sprintf("%04d_%s", s.Number, s.Name) }

// format returns the format that the step's file needs. A step that changes or holds records has format 2,
// so that a release which knows no data steps asks for an upgrade, and does not call it damaged.
func (s *Step) format() int {
	if s.Data != nil || s.Seeded != nil {
		return 2
	}
	return Format
}

// Checksum identifies what the step says, however its file is laid out.
func (s *Step) Checksum() string { return checksum(canonical(s)) }

// Checksum identifies what the design says.
func (d *Design) Checksum() string { return checksum(canonical(d)) }

func checksum(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}

// History is a model's steps. Step n is at index n-1.
type History []*Step

// Head returns the last step, or nil if there is none.
func (h History) Head() *Step { return h.Step(len(h)) }

// Step returns the step with this number, or nil.
func (h History) Step(number int) *Step {
	if number < 1 || number > len(h) {
		return nil
	}
	return h[number-1]
}

// SupersededBy returns the first step, up to the number last, that supersedes
// step number; or nil.
func (h History) SupersededBy(number, last int) *Step {
	for n := number + 1; n <= min(last, len(h)); n++ {
		if s := h.Step(n); s.Supersedes != 0 && s.Supersedes <= number {
			return s
		}
	}
	return nil
}

var stepName = regexp.MustCompile(`^[a-z0-9][a-z0-9_]{0,63}$`)

// Append returns the history with s as its next step, given its format, number
// and parent. The error is [Findings].
func (h History) Append(s Step) (History, error) {
	if !stepName.MatchString(s.Name) {
		return nil, Findings{{
			Code: "step-name", Message: fmt.Sprintf("%q cannot name a step", s.Name),
			Fix: "use up to 64 lower-case letters, digits and underscores",
		}}
	}
	s.Format, s.Number, s.Parent = s.format(), len(h)+1, h.checksum()
	if err := s.Design.Validate(); err != nil {
		return nil, err
	}
	return append(h[:len(h):len(h)], &s), nil
}

// checksum is that of the head, or empty.
func (h History) checksum() string {
	if len(h) == 0 {
		return ""
	}
	return h.Head().Checksum()
}

func (h History) headLine() string { return h.Head().ID() + " " + h.checksum() }

// Files returns the content of each file of the history, by name.
func (h History) Files() (map[string][]byte, error) {
	files := map[string][]byte{}
	for _, s := range h {
		text, err := json.MarshalIndent(s, "", "  ")
		if err != nil {
			return nil, fmt.Errorf("encode step %s: %w", s.ID(), err)
		}
		files[s.ID()+".json"] = append(text, '\n')
		files[HeadFile] = []byte(h.headLine() + "\n")
	}
	return files, nil
}

// ReadHistory reads the history in the root of fsys, which may be empty. If it
// is damaged, forked or edited, the error is [Findings].
func ReadHistory(fsys fs.FS) (History, error) {
	steps, err := ReadSteps(fsys)
	if err != nil {
		return nil, err
	}
	var h History
	for _, s := range steps {
		if found := h.follows(s); found != nil {
			return nil, found
		}
		h = append(h, s)
	}
	head, err := readText(fsys, HeadFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return h, h.endsAt(strings.TrimSpace(string(head))).Err()
}

const restore = "restore it from version control; to change the design, edit the declarations and run `new`"

func historyFault(code, place, message, fix string) Findings {
	return Findings{{Code: code, Place: place, Message: message, Fix: fix}}
}

func (h History) follows(s *Step) Findings {
	file := s.ID() + ".json"
	switch {
	case s.Number <= len(h):
		return historyFault("history-forked", file, fmt.Sprintf("two steps have the number %d", s.Number),
			"keep the HEAD of the branch that was released, and run `new --rebase`")
	case s.Number > len(h)+1 || s.Number == 1 && s.Parent != "":
		return historyFault("history-broken", file, "the step before it is missing", restore)
	case s.Parent != h.checksum():
		return historyFault("history-edited", h.Head().ID()+".json", "the step was edited after "+s.ID()+" was frozen", restore)
	}
	return nil
}

func (h History) endsAt(head string) Findings {
	switch id, _, _ := strings.Cut(head, " "); {
	case len(h) == 0 && head == "", len(h) > 0 && head == h.headLine():
		return nil
	case strings.Contains(head, "<<<<<<<"):
		return historyFault("history-forked", HeadFile, "it has a merge conflict",
			"keep the HEAD of the branch that was released, and run `new --rebase`")
	case len(h) > 0 && id == h.Head().ID():
		return historyFault("history-edited", id+".json", "the step was edited after it was frozen", restore)
	}
	return historyFault("history-broken", HeadFile, fmt.Sprintf("it does not name the last of the %d steps", len(h)), restore)
}

// ReadSteps reads every step file in the root of fsys, in order of name, and
// checks each by itself. Unlike [ReadHistory], it accepts a fork.
func ReadSteps(fsys fs.FS) ([]*Step, error) {
	names, err := fs.Glob(fsys, "[0-9][0-9][0-9][0-9]_*.json")
	if err != nil {
		return nil, fmt.Errorf("list the history: %w", err)
	}
	var steps []*Step
	var found Findings
	for _, name := range names {
		text, err := readText(fsys, name)
		if err != nil {
			return nil, err
		}
		s, faults := parseStep(name, text)
		steps, found = append(steps, s), append(found, faults...)
	}
	return steps, found.Err()
}

func readText(fsys fs.FS, name string) ([]byte, error) {
	text, err := fs.ReadFile(fsys, name)
	if err != nil {
		return nil, fmt.Errorf("read the history: %w", err)
	}
	return bytes.TrimPrefix(text, []byte("\ufeff")), nil
}

func parseStep(name string, text []byte) (*Step, Findings) {
	s, decoder := new(Step), json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(s)
	if err == nil && len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0 {
		err = errors.New("text follows the step")
	}
	switch {
	case s.Format > s.format():
		return nil, historyFault("history-format", name, fmt.Sprintf("it has format %d, and this release reads up to %d", s.Format, s.format()), "upgrade Keyshift")
	case err != nil:
		return nil, historyFault("history-broken", name, "it is not a step in UTF-8 JSON: "+err.Error(), restore)
	case s.Format < 1 || s.Number < 1 || name != s.ID()+".json" || s.Supersedes < 0 || s.Supersedes >= s.Number:
		return nil, historyFault("history-broken", name, "its format, number or name is wrong", restore)
	}
	if c := s.Data; c != nil && (!slices.Contains([]DataKind{Rewrite, Purge, Seed}, c.Kind) || s.Design.Entity(c.Entity) == nil) {
		return nil, historyFault("history-broken", name, "its data change is of no known kind or entity", restore)
	}
	found := s.Design.validate()
	for i := range found {
		found[i].Place = name
	}
	return s, found
}
