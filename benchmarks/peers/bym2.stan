// BYM2 with the priors of mlflow-bym2: scaled and summing to zero in each component, and N(0, 1) for a lone area.
// Areas are sorted by component, largest first. Every vector operation is one that stanc --O1 keeps as one node.
functions {
  vector field(vector free, array[] int sizes, int lone) {
    int linked = sum(sizes);
    vector[linked + lone] phi;
    int at = 1;
    for (c in 1:size(sizes)) {
      phi[at:(at + sizes[c] - 1)] = sum_to_zero_constrain(segment(free, at - c + 1, sizes[c] - 1));
      at += sizes[c];
    }
    if (lone > 0) phi[(linked + 1):] = tail(free, lone);
    return phi;
  }
}
data {
  int N;
  int E;
  int C;
  array[C] int sizes;
  vector[N] scale;
  array[E] int left;
  array[E] int right;
  vector[N] claims;
  vector[N] expected;
}
transformed data {
  int lone = N - sum(sizes);
  vector[N] unit = inv_sqrt(scale);
  vector[N] w = (claims + 0.5) .* expected ./ (expected + 0.5);
  vector[N] raw = log((claims + 0.5) ./ (expected + 0.5));
}
parameters {
  real alpha;
  real<lower=0> sigma;
  real<lower=0, upper=1> rho;
  vector[N - C] free;
  vector[N] z;
}
model {
  vector[N] phi = field(free, sizes, lone);
  vector[N] smooth = alpha + sigma * sqrt(rho) * (unit .* phi);
  real sv = sigma * sqrt(1 - rho);
  // theta is sampled about its approximate conditional posterior, which pays most where claims are many.
  vector[N] width = inv_sqrt(1 + rep_vector(square(sv), N) .* w);
  vector[N] theta = width .* (z + sv * (width .* w .* (raw - smooth)));
  target += sum(log(width));
  vector[N] eta = smooth + sv * theta;
  target += dot_product(claims, eta) - dot_product(expected, exp(eta));
  target += -0.5 * (dot_self(phi[left] - phi[right]) + dot_self(theta));
  if (lone > 0) target += -0.5 * dot_self(tail(free, lone));
  alpha ~ std_normal();
  sigma ~ std_normal();
  rho ~ beta(0.5, 0.5);
}
generated quantities {
  vector[N] effect = alpha + sigma * sqrt(rho) * (unit .* field(free, sizes, lone));
  {
    real sv = sigma * sqrt(1 - rho);
    vector[N] width = inv_sqrt(1 + square(sv) * w);
    effect += sv * width .* (z + sv * width .* w .* (raw - effect));
  }
}
