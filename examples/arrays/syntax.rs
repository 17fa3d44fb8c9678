//! The language's grammar, with one statement to a line and comments after `#`:
//!
//! ```text
//! statement = "let" name "=" expr | "array" name "[" range "]" "=" expr
//!           | "print" expr | "check" expr "~" expr
//! range     = name "<" expr
//! expr      = term {("+" | "-") term}
//! term      = atom {("*" | "/") atom}
//! atom      = number | name | name "[" expr "]" | "(" expr ")" | "-" atom
//!           | ("sum" | "min" | "max") "(" range ")" term | name "(" expr ")"
//! ```

/// A statement, with the number of its line.
pub(crate) type Line = (u32, Statement);

pub(crate) enum Statement {
    Let(String, Expr),
    Array(String, Range, Expr),
    Print(Expr),
    /// Stops the program unless the two are nearly equal.
    Check(Expr, Expr),
}

/// An index that runs from 0 up to but not including `end`.
pub(crate) struct Range {
    pub(crate) index: String,
    pub(crate) end: Box<Expr>,
}

pub(crate) enum Expr {
    Number(f64),
    Name(String),
    Element(String, Box<Expr>),
    Binary(Operator, Box<Expr>, Box<Expr>),
    Call(String, Box<Expr>),
    Reduce(Reducer, Range, Box<Expr>),
}

#[derive(Clone, Copy)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

#[derive(Clone, Copy)]
pub(crate) enum Reducer {
    Sum,
    Min,
    Max,
}

/// The most tokens in a line, which also bounds how deeply it nests.
const MAX_TOKENS: usize = 500;

pub(crate) fn parse(source: &str) -> Result<Vec<Line>, String> {
    let lines = (1..)
        .zip(source.trim_start_matches('\u{feff}').lines().map(tokens))
        .filter(|(_, tokens)| !tokens.is_empty());
    let parse_line = |(number, tokens): (u32, Vec<&str>)| match Parser(&tokens).line() {
        Ok(statement) => Ok((number, statement)),
        Err(why) => Err(format!("{number}: {why}")),
    };
    lines.map(parse_line).collect()
}

fn tokens(line: &str) -> Vec<&str> {
    let mut rest = line.split('#').next().unwrap_or_default().trim();
    let mut tokens = Vec::new();
    while let Some(first) = rest.chars().next() {
        let word = rest
            .find(|next: char| !(next.is_alphanumeric() || next == '_' || next == '.'))
            .unwrap_or(rest.len());
        let (token, after) = rest.split_at(word.max(first.len_utf8()));
        tokens.push(token);
        rest = after.trim_start();
    }
    tokens
}

struct Parser<'a>(&'a [&'a str]);

impl<'a> Parser<'a> {
    fn next(&mut self) -> Result<&'a str, String> {
        self.0
            .split_off_first()
            .copied()
            .ok_or_else(|| "the line ends too soon".into())
    }

    fn eat(&mut self, token: &str) -> bool {
        self.0.first() == Some(&token) && self.next().is_ok()
    }

    /// What `parse` reads, and then `token`.
    fn before<T>(
        &mut self,
        token: &str,
        parse: fn(&mut Self) -> Result<T, String>,
    ) -> Result<T, String> {
        let result = parse(self)?;
        if self.eat(token) {
            Ok(result)
        } else {
            Err(format!("expected `{token}`"))
        }
    }

    fn name(&mut self) -> Result<String, String> {
        let token = self.next()?;
        if token.starts_with(char::is_alphabetic) {
            Ok(token.into())
        } else {
            Err(format!("expected a name, not `{token}`"))
        }
    }

    fn line(mut self) -> Result<Statement, String> {
        if self.0.len() > MAX_TOKENS {
            return Err(format!("the line has more than {MAX_TOKENS} tokens"));
        }
        let statement = match self.next()? {
            "let" => Statement::Let(self.before("=", Self::name)?, self.expr()?),
            "array" => Statement::Array(
                self.before("[", Self::name)?,
                self.before("=", |parser| parser.before("]", Self::range))?,
                self.expr()?,
            ),
            "print" => Statement::Print(self.expr()?),
            "check" => Statement::Check(self.before("~", Self::expr)?, self.expr()?),
            other => return Err(format!("`{other}` does not start a statement")),
        };
        self.0
            .first()
            .map_or(Ok(statement), |extra| Err(format!("unexpected `{extra}`")))
    }

    fn range(&mut self) -> Result<Range, String> {
        Ok(Range {
            index: self.before("<", Self::name)?,
            end: self.expr()?.into(),
        })
    }

    fn expr(&mut self) -> Result<Expr, String> {
        self.chain(
            [("+", Operator::Add), ("-", Operator::Subtract)],
            Self::term,
        )
    }

    fn term(&mut self) -> Result<Expr, String> {
        self.chain(
            [("*", Operator::Multiply), ("/", Operator::Divide)],
            Self::atom,
        )
    }

    fn chain(
        &mut self,
        operators: [(&str, Operator); 2],
        operand: fn(&mut Self) -> Result<Expr, String>,
    ) -> Result<Expr, String> {
        let mut left = operand(self)?;
        while let Some((_, operator)) = operators.into_iter().find(|(token, _)| self.eat(token)) {
            left = Expr::Binary(operator, left.into(), operand(self)?.into());
        }
        Ok(left)
    }

    fn atom(&mut self) -> Result<Expr, String> {
        if self.eat("(") {
            return self.before(")", Self::expr);
        } else if self.eat("-") {
            return Ok(Expr::Binary(
                Operator::Subtract,
                Expr::Number(-0.0).into(),
                self.atom()?.into(),
            ));
        } else if let Some(number) = self.0.first().and_then(|token| token.parse().ok()) {
            return self.next().map(|_| Expr::Number(number));
        }
        let name = self.name()?;
        if self.eat("[") {
            return Ok(Expr::Element(name, self.before("]", Self::expr)?.into()));
        } else if !self.eat("(") {
            return Ok(Expr::Name(name));
        }
        let reducer = match name.as_str() {
            "sum" => Reducer::Sum,
            "min" => Reducer::Min,
            "max" => Reducer::Max,
            _ => return Ok(Expr::Call(name, self.before(")", Self::expr)?.into())),
        };
        Ok(Expr::Reduce(
            reducer,
            self.before(")", Self::range)?,
            self.term()?.into(),
        ))
    }
}
