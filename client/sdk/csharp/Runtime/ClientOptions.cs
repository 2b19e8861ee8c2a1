#nullable enable

using System;

namespace Evershard
{
    /// <summary>A client's settings.</summary>
    public sealed class ClientOptions
    {
        /// <summary>Whether it resumes when its connection drops.</summary>
        public bool Resume { get; set; } = true;

        /// <summary>Whether the own character answers to moves before the server has.</summary>
        public bool Predict { get; set; } = true;

        /// <summary>How many events may wait for a poll.</summary>
        public int EventCapacity { get; set; } = 32768;

        /// <summary>
        /// How long a task may wait without a poll. If the client was never polled, the task then
        /// fails. Otherwise the game may just be paused, so there is only a warning.
        /// </summary>
        public TimeSpan PollTimeout { get; set; } = TimeSpan.FromSeconds(5);

        /// <summary>Is given warnings for the developer, on any thread.</summary>
        public Action<string> Warn { get; set; } = Console.Error.WriteLine;
    }
}
