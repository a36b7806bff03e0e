"""Git: mirrors, the checkout in the sandbox, staging and the delivery rules."""
