package main

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/paytwice/paytwice/internal/process"
)

// buildCheckCommand returns a command that repeats a check with the same seed, without omittedFlag.
func buildCheckCommand(flags *pflag.FlagSet, targetName string, seed uint64, omittedFlag string) string {
	command := []string{"paytwice", "check", targetName, "--seed", strconv.FormatUint(seed, 10)}
	flags.Visit(func(flag *pflag.Flag) {
		value := flag.Value.String()
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			value = strings.Join(list.GetSlice(), ",")
		}
		switch {
		// The values of --curl and --postgres-url may contain credentials. targetName replaces the former.
		case slices.Contains([]string{omittedFlag, "seed", "resume", "curl", "postgres-url"}, flag.Name):
		case value == flag.NoOptDefVal:
			command = append(command, "--"+flag.Name)
		case flag.NoOptDefVal == "":
			command = append(command, "--"+flag.Name, value)
		}
	})
	return process.QuoteWords(command...)
}
