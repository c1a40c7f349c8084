use omni_agent::prelude::*;

#[derive(Deserialize, JsonSchema)]
#[serde(crate = "omni_agent::serde")]
struct Place {
    /// The name of a city.
    city: String,
}

#[tokio::main]
async fn main() -> omni_agent::Result<()> {
    let weather = tool("weather", "Today's weather in a city", async |place: Place, _| {
        Ok(format!("It is 17 °C and raining in {}.", place.city))
    });
    let agent = Agent::new(model("openai/gpt-6.2-sol")?).tool(weather.read_only());
    let system = System::builder().agent(agent).open("agent-data").await?;

    println!("{}", system.run("Do I need an umbrella in Paris?").await?.text().await?);
    system.shutdown().await
}
