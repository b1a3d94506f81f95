package main

import "strings"

const defaultOutputDirectory = "paytwice-out"

// scannedArguments holds the arguments that can be extracted from a command line whose flags failed to parse.
type scannedArguments struct {
	outputDirectory string
	// keepsReport is set by --dry-run and --resume.
	keepsReport bool
	// operands holds the non-flag arguments after the subcommand, including the values of flags other than --out.
	operands []string
}

// scanArguments finds --out even if it follows the invalid flag, at which the flag parser stops.
func scanArguments(args []string) (result scannedArguments) {
	for i := 1; i < len(args); i++ {
		switch name, value, hasValue := strings.Cut(args[i], "="); {
		case name == "--out" && hasValue:
			result.outputDirectory = value
		case name == "--out" && i+1 < len(args):
			i++
			result.outputDirectory = args[i]
		case name == "--dry-run", name == "--resume":
			result.keepsReport = result.keepsReport || value != "false"
		case !strings.HasPrefix(name, "-"):
			result.operands = append(result.operands, args[i])
		}
	}
	return result
}
