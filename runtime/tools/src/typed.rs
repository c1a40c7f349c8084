//! A tool made from an async function and the type of its arguments.

use async_trait::async_trait;
use omni_core::{CallContext, Json, Reach, Tool, ToolError, ToolOutput, ToolSpec, ToolTraits};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

/// Makes a tool of `run`. The schema comes from `A`, whose field comments describe the arguments.
///
/// ```
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Shout {
///     /// What to say.
///     text: String,
/// }
///
/// let shout = omni_tools::tool("shout", "Says it louder.", |args: Shout, _call| async move {
///     Ok(args.text.to_uppercase())
/// })
/// .read_only();
/// ```
pub fn tool<A, F, Fut, O>(name: &str, description: &str, run: F) -> TypedTool<A, F>
where
    A: DeserializeOwned + JsonSchema,
    F: Fn(A, CallContext) -> Fut,
    Fut: Future<Output = Result<O, ToolError>>,
    O: Into<ToolOutput>,
{
    let parameters = crate::schema::of::<A>();
    let spec = ToolSpec { name: name.into(), description: description.into(), parameters };
    TypedTool { spec, traits: ToolTraits::default(), command: None, reach: None, run }
}

/// What [`tool`] returns.
pub struct TypedTool<A, F> {
    spec: ToolSpec,
    traits: ToolTraits,
    command: Option<fn(A) -> String>,
    reach: Option<ReachOf<A>>,
    run: F,
}

type ReachOf<A> = Box<dyn Fn(A) -> Reach + Send + Sync>;

impl<A, F> TypedTool<A, F> {
    /// It changes nothing, so it may run beside other such calls, and again after a crash.
    #[must_use]
    pub fn read_only(mut self) -> Self {
        self.traits.read_only = true;
        self.repeatable()
    }

    /// Running a call twice does no harm, so it runs again after a crash.
    #[must_use]
    pub fn repeatable(mut self) -> Self {
        self.traits.repeatable = true;
        self
    }

    /// A person must approve each call.
    #[must_use]
    pub fn needs_approval(mut self) -> Self {
        self.traits.needs_approval = true;
        self
    }

    /// It runs the shell command that `command` finds in the arguments, so approvals can go by prefix.
    #[must_use]
    pub fn runs_command(mut self, command: fn(A) -> String) -> Self {
        self.command = Some(command);
        self
    }

    /// It has a sandbox, and `reach` tells whether a call would stay in it.
    #[must_use]
    pub fn reaches(mut self, reach: impl Fn(A) -> Reach + Send + Sync + 'static) -> Self {
        self.reach = Some(Box::new(reach));
        self
    }
}

#[async_trait]
impl<A, F, Fut, O> Tool for TypedTool<A, F>
where
    A: DeserializeOwned + 'static,
    F: Fn(A, CallContext) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<O, ToolError>> + Send,
    O: Into<ToolOutput>,
{
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn traits(&self) -> ToolTraits {
        self.traits
    }

    fn validate(&self, arguments: &Json) -> Result<(), ToolError> {
        parse::<A>(arguments).map(drop)
    }

    fn command(&self, arguments: &Json) -> Option<String> {
        Some(self.command?(parse(arguments).ok()?))
    }

    fn reach(&self, arguments: &Json) -> Reach {
        self.reach.as_ref().and_then(|reach| Some(reach(parse(arguments).ok()?))).unwrap_or_default()
    }

    async fn call(&self, arguments: &Json, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let running = (self.run)(parse(arguments)?, call.clone());
        running.await.map(Into::into)
    }
}

fn parse<A: DeserializeOwned>(arguments: &Json) -> Result<A, ToolError> {
    if !arguments.is_object() {
        return Err(ToolError::new("Invalid arguments: they must be a JSON object."));
    }
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(arguments.as_str()))
        .map_err(|error| ToolError(format!("Invalid arguments: {error}")))
}
