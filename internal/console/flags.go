package console

import (
	"errors"
	"fmt"
	"net/url"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Checked returns a flag that sets value to what parse makes of its text.
func Checked[T any](value *T, parse func(string) (T, error)) pflag.Value {
	return checked[T]{value, parse}
}

type checked[T any] struct {
	value *T
	parse func(string) (T, error)
}

func (c checked[T]) Set(text string) (err error) {
	*c.value, err = c.parse(text)
	return err
}

func (checked[T]) String() string { return "" }
func (checked[T]) Type() string   { return "value" }

// URL returns a flag for an endpoint. It refuses an empty one, so that a
// script's unset variable does not send requests to AWS.
func URL(value *string) pflag.Value {
	return Checked(value, func(text string) (string, error) {
		if u, err := url.Parse(text); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return "", errors.New("give a URL such as http://localhost:8000")
		}
		return text, nil
	})
}

// NoArguments refuses any argument to a command.
func NoArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("`%s` takes no argument, and was given %q", cmd.Name(), args[0])
	}
	return nil
}

// refuseRepeats makes it an error to give a flag two different values, since the second
// would silently replace the first. Flags that hold a list are left as they are.
func refuseRepeats(cmd *cobra.Command) {
	for _, flags := range []*pflag.FlagSet{cmd.Flags(), cmd.PersistentFlags()} {
		flags.VisitAll(func(f *pflag.Flag) {
			switch f.Value.(type) {
			case pflag.SliceValue, *single:
			default:
				f.Value = &single{Value: f.Value}
			}
		})
	}
	for _, sub := range cmd.Commands() {
		refuseRepeats(sub)
	}
}

// single is a flag that takes one value.
type single struct {
	pflag.Value
	given *string
}

func (s *single) Set(text string) error {
	if s.given != nil && *s.given != text {
		return fmt.Errorf("it takes one value, and was already given %q", *s.given)
	}
	s.given = &text
	return s.Value.Set(text)
}
