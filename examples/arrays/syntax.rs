//! The language's grammar, with one statement to a line and comments after `#`. A line that ends
//! in `=` goes on in the next.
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

use std::collections::VecDeque;

use typed_arena::Arena;

/// A statement, with the number of its line.
pub(crate) type Line<'a> = (u32, Statement<'a>);

pub(crate) enum Statement<'a> {
    Let(&'a str, &'a Expr<'a>),
    /// With the number of the line that its element is on.
    Array(&'a str, Range<'a>, &'a Expr<'a>, u32),
    Print(&'a Expr<'a>),
    /// Stops the program unless the two are nearly equal.
    Check(&'a Expr<'a>, &'a Expr<'a>),
}

/// An index that runs from 0 up to but not including `end`.
#[derive(Clone, Copy)]
pub(crate) struct Range<'a> {
    pub(crate) index: &'a str,
    pub(crate) end: &'a Expr<'a>,
}

/// It borrows its names from the source, and its operands from an arena.
#[derive(Clone, Copy)]
pub(crate) enum Expr<'a> {
    Number(f64),
    Name(&'a str),
    Element(&'a str, &'a Self),
    Binary(Operator, &'a Self, &'a Self),
    Call(&'a str, &'a Self),
    Reduce(Reducer, Range<'a>, &'a Self),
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

pub(crate) fn parse<'a>(source: &'a str, arena: &'a Arena<Expr<'a>>) -> Parsed<Vec<Line<'a>>> {
    let mut lines = (1..)
        .zip(source.trim_start_matches('\u{feff}').lines().map(tokens))
        .filter(|(_, tokens)| !tokens.is_empty());
    let mut statements = Vec::new();
    while let Some((number, mut tokens)) = lines.next() {
        let rest = (tokens.back() == Some(&"=")).then(|| lines.next());
        let (last_line, rest) = rest.flatten().unwrap_or((number, VecDeque::new()));
        tokens.extend(rest);
        let statement = (Parser { tokens, arena }).line(last_line);
        statements.push((number, statement.map_err(|why| format!("{number}: {why}"))?));
    }
    Ok(statements)
}

fn tokens(line: &str) -> VecDeque<&str> {
    let mut rest = line.split('#').next().unwrap_or_default().trim();
    let mut tokens = VecDeque::new();
    while let Some(first) = rest.chars().next() {
        let word = rest
            .find(|next: char| !(next.is_alphanumeric() || next == '_' || next == '.'))
            .unwrap_or(rest.len());
        let (token, after) = rest.split_at(word.max(first.len_utf8()));
        tokens.push_back(token);
        rest = after.trim_start();
    }
    tokens
}

type Parsed<T> = Result<T, String>;

struct Parser<'a> {
    tokens: VecDeque<&'a str>,
    arena: &'a Arena<Expr<'a>>,
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Parsed<&'a str> {
        self.tokens
            .pop_front()
            .ok_or_else(|| "the line ends too soon".into())
    }

    fn eat(&mut self, token: &str) -> bool {
        self.tokens.pop_front_if(|next| *next == token).is_some()
    }

    /// What `parse` reads, and then `token`.
    fn before<T>(&mut self, token: &str, parse: fn(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let result = parse(self)?;
        if self.eat(token) {
            Ok(result)
        } else {
            Err(format!("expected `{token}`"))
        }
    }

    fn name(&mut self) -> Parsed<&'a str> {
        let token = self.next()?;
        if token.starts_with(char::is_alphabetic) {
            Ok(token)
        } else {
            Err(format!("expected a name, not `{token}`"))
        }
    }

    fn line(mut self, last_line: u32) -> Parsed<Statement<'a>> {
        if self.tokens.len() > MAX_TOKENS {
            return Err(format!("the line has more than {MAX_TOKENS} tokens"));
        }
        let statement = match self.next()? {
            "let" => Statement::Let(self.before("=", Self::name)?, self.expr()?),
            "array" => Statement::Array(
                self.before("[", Self::name)?,
                self.before("=", |parser| parser.before("]", Self::range))?,
                self.expr()?,
                last_line,
            ),
            "print" => Statement::Print(self.expr()?),
            "check" => Statement::Check(self.before("~", Self::expr)?, self.expr()?),
            other => return Err(format!("`{other}` does not start a statement")),
        };
        self.tokens
            .front()
            .map_or(Ok(statement), |extra| Err(format!("unexpected `{extra}`")))
    }

    fn range(&mut self) -> Parsed<Range<'a>> {
        Ok(Range {
            index: self.before("<", Self::name)?,
            end: self.expr()?,
        })
    }

    fn expr(&mut self) -> Parsed<&'a Expr<'a>> {
        self.chain(
            [("+", Operator::Add), ("-", Operator::Subtract)],
            Self::term,
        )
    }

    fn term(&mut self) -> Parsed<&'a Expr<'a>> {
        self.chain(
            [("*", Operator::Multiply), ("/", Operator::Divide)],
            Self::atom,
        )
    }

    fn chain(
        &mut self,
        operators: [(&str, Operator); 2],
        operand: fn(&mut Self) -> Parsed<&'a Expr<'a>>,
    ) -> Parsed<&'a Expr<'a>> {
        let mut left = operand(self)?;
        while let Some((_, operator)) = operators.into_iter().find(|(token, _)| self.eat(token)) {
            left = self
                .arena
                .alloc(Expr::Binary(operator, left, operand(self)?));
        }
        Ok(left)
    }

    fn atom(&mut self) -> Parsed<&'a Expr<'a>> {
        let atom = if self.eat("(") {
            return self.before(")", Self::expr);
        } else if self.eat("-") {
            Expr::Binary(Operator::Subtract, &Expr::Number(-0.0), self.atom()?)
        } else if let Some(number) = self.tokens.front().and_then(|token| token.parse().ok()) {
            self.next().map(|_| Expr::Number(number))?
        } else {
            self.named()?
        };
        Ok(self.arena.alloc(atom))
    }

    fn named(&mut self) -> Parsed<Expr<'a>> {
        let name = self.name()?;
        if self.eat("[") {
            return Ok(Expr::Element(name, self.before("]", Self::expr)?));
        } else if !self.eat("(") {
            return Ok(Expr::Name(name));
        }
        let reducer = match name {
            "sum" => Reducer::Sum,
            "min" => Reducer::Min,
            "max" => Reducer::Max,
            _ => return Ok(Expr::Call(name, self.before(")", Self::expr)?)),
        };
        Ok(Expr::Reduce(
            reducer,
            self.before(")", Self::range)?,
            self.term()?,
        ))
    }
}
