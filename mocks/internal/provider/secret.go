package provider

// SecretGenerator is a Provider whose signing secret has a format of its own.
type SecretGenerator interface {
	// GenerateSecret returns a random secret that NewSigner accepts.
	GenerateSecret() string
}
