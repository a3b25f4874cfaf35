"""What the tests share: mock upstreams, real services, clients, and ways to run transom."""
