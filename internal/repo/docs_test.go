package repo_test

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// files returns the text of the repository's files with this extension, by path.
func files(t *testing.T, extension string) map[string]string {
	t.Helper()
	root, all := os.DirFS("../.."), map[string]string{}
	err := fs.WalkDir(root, ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && name != "." && (strings.HasPrefix(d.Name(), ".") || d.Name() == "node_modules" || d.Name() == "cdk.out"):
			return fs.SkipDir
		case path.Ext(name) != extension:
			return nil
		}
		text, err := fs.ReadFile(root, name)
		all[name] = string(text)
		return err
	})
	if err != nil || len(all) == 0 {
		t.Fatalf("found %d %s files: %v", len(all), extension, err)
	}
	return all
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

// Each paragraph of a Go block in the manual is an excerpt of compiled code.
func TestGoInTheManualIsCompiled(t *testing.T) {
	source := squeeze(strings.Join(slices.Collect(maps.Values(files(t, ".go"))), "\n"))
	block := regexp.MustCompile("(?s)```go\n(.*?)```")
	for name, page := range files(t, ".md") {
		for _, match := range block.FindAllStringSubmatch(page, -1) {
			for paragraph := range strings.SplitSeq(match[1], "\n\n") {
				if !strings.Contains(source, squeeze(paragraph)) {
					t.Errorf("%s shows code that no Go file has:\n%s", name, paragraph)
				}
			}
		}
	}
}

func TestLinksInTheManualResolve(t *testing.T) {
	link := regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]*))?\)`)
	code := regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	pages := files(t, ".md")
	for name, page := range pages {
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(page, ""), -1) {
			target, heading := name, match[2]
			if match[1] != "" {
				target = path.Join(path.Dir(name), match[1])
			}
			if _, err := os.Stat(path.Join("../..", target)); err != nil {
				t.Errorf("%s: %v", name, err)
			} else if heading != "" && !slices.Contains(anchors(pages[target]), heading) {
				t.Errorf("%s: %s has no heading #%s", name, target, heading)
			}
		}
	}
}

// anchors returns the names by which GitHub links to a page's headings.
func anchors(page string) (all []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return all
}

func TestTheReadmeLinksEveryPage(t *testing.T) {
	pages := files(t, ".md")
	for name := range pages {
		if strings.HasPrefix(name, "docs/") && !strings.Contains(pages["README.md"], "("+name+")") {
			t.Errorf("README.md has no link to %s", name)
		}
	}
}

func TestPagesThatTheCodeNamesExist(t *testing.T) {
	page := regexp.MustCompile(`\bdocs/[\w/-]+\.md`)
	for name, source := range files(t, ".go") {
		for _, named := range page.FindAllString(source, -1) {
			// The tests against the first release name its pages.
			if _, err := os.Stat(path.Join("../..", named)); err != nil && !strings.HasPrefix(name, "e2e/released") {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}
