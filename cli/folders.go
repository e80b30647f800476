package cli

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"

	"golang.org/x/mod/modfile"
)

// moduleRoot returns the root of the program's own module at or above dir, or "".
func moduleRoot(dir string) string {
	info, ok := debug.ReadBuildInfo()
	if !ok || !filepath.IsAbs(dir) {
		return ""
	}
	for ; ; dir = filepath.Dir(dir) {
		text, err := os.ReadFile(filepath.Join(dir, "go.mod"))
		// A program built from a list of files does not know its module.
		if err == nil && (info.Main.Path == "" || modfile.ModulePath(text) == info.Main.Path) {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// checkout returns the root of the project that the working directory is in, or "".
func checkout() string {
	dir, _ := os.Getwd() // On an error dir is empty, and no checkout is found.
	return moduleRoot(dir)
}

// workDir returns the folder for local data, spill files and rejects. It is the
// same from anywhere in a checkout.
func workDir() string { return filepath.Join(checkout(), ".keyshift") }

// cdkDir returns the folder of the project's cdk.json, or "" for the working directory.
func cdkDir() string {
	if _, err := os.Stat("cdk.json"); err == nil {
		return ""
	}
	return checkout()
}

// historyFolder returns the history's folder in the checkout that the user is in or,
// outside one, in the checkout that the program was built from.
func (a *app) historyFolder() (string, error) {
	if a.historyDir != "" {
		return a.historyDir, nil
	}
	root := cmp.Or(checkout(), moduleRoot(filepath.Dir(a.source)))
	if root == "" {
		return "", errors.New("the project's source is not here: run this in its checkout, or pass --history DIR")
	}
	dir := filepath.Join(root, a.project.HistoryDir)
	if _, err := os.Stat(dir); err != nil {
		return "", errors.Join(err, errors.New("set HistoryDir in the cli.Project to the history's folder, or pass --history DIR"))
	}
	return dir, nil
}
