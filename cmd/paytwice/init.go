package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/paytwice/paytwice/internal/process"
	"github.com/paytwice/paytwice/internal/redact"
	"github.com/paytwice/paytwice/internal/report/timeline"
)

func newInitCommand() *cobra.Command {
	var curlCommand, harPath string
	cmd := &cobra.Command{
		Use:   "init [FILE]",
		Short: "Write a commented target file",
		Long: "Write a commented target file, paytwice.yaml unless FILE is specified. It never overwrites an existing file.\n" +
			"With --har, the file describes the checkout in a browser's recording, and the service in FILE's directory.\n" +
			"With --curl, it describes that request. Credentials become ${env.NAME} references.",
		Example: "  paytwice init\n  paytwice init --har checkout.har\n  paytwice init --curl 'curl http://127.0.0.1:8080/payments -H \"Idempotency-Key: 1\" -d amount=2000'",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			for name, value := range map[string]string{"curl": curlCommand, "har": harPath} {
				if cmd.Flags().Changed(name) && value == "" {
					return fmt.Errorf("--%s is empty", name)
				}
			}
			path := append(args, defaultTarget)[0]
			var starter initialFile
			var err error
			if harPath != "" {
				starter, err = buildRecordedTargetFile(harPath, filepath.Dir(path))
			} else {
				starter, err = buildInitialTargetFile(curlCommand)
			}
			if err != nil {
				return err
			}
			if err := writeNewFile(path, starter.Content); err != nil {
				return err
			}
			stdout := cmd.OutOrStdout()
			fmt.Fprintf(stdout, "Wrote %s.\n", path)
			for _, note := range starter.Notes {
				fmt.Fprintf(stdout, "  %s\n", timeline.EscapeText(redact.ReplaceByFormat(note)))
			}
			if len(starter.Variables) > 0 {
				fmt.Fprintln(stdout, "Credentials were omitted from the file. Set these variables:")
			}
			for _, variable := range starter.Variables {
				fmt.Fprintf(stdout, "  %s  (%s)\n", variable.Name, timeline.EscapeText(variable.Description))
			}
			fmt.Fprintf(stdout, "Review it, then run: %s\n", process.QuoteWords(append([]string{"paytwice", "validate"}, args...)...))
			return nil
		},
	}
	cmd.Flags().StringVar(&curlCommand, "curl", "", "a payment request, as a curl command `line`")
	cmd.Flags().StringVar(&harPath, "har", "", "a browser's recording of one checkout, as a HAR `file`")
	cmd.MarkFlagsMutuallyExclusive("curl", "har")
	return cmd
}

func writeNewFile(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists; move it, or specify another path: paytwice init FILE", path)
	}
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
