using System;
using System.Linq;
using Awkward.Class;
using Evershard.Protobuf;

namespace Tests
{
    /// <summary>The other side of messages.rs.</summary>
    internal static class Messages
    {
        public static Everything Sample() => new()
        {
            I32 = int.MinValue,
            I64 = long.MinValue,
            U64 = ulong.MaxValue,
            S64 = -9007199254740993,
            Single = 0.5f,
            Text = "é😀",
            Grade = Everything.Types.Grade.Below,
            Counts = { -1, 2 },
            Stock = { ["ore"] = ulong.MaxValue },
            Limit = 0,
            Pilot = "replaced by the cargo",
            Cargo = new Everything.Types.Crate { Label = "inner" },
            Keywords = new Keywords { Class = 1, Namespace = "n", Keywords_ = "k", Items = { 7 }, ItemsCount = 12, HasValue = true, Delete = 0, UnionCase = 17 },
        };

        public static void Echo()
        {
            while (Console.ReadLine()?.TrimEnd('-').Split(' ') is { } words)
            {
                var bytes = Enumerable.Range(0, words[1].Length / 2).Select(at => Convert.ToByte(words[1].Substring(2 * at, 2), 16)).ToArray();
                try
                {
                    IMessage message = words[0] switch
                    {
                        "sample" => Sample().Clone(),
                        "older" => Message.Parse<Older>(bytes),
                        _ => Message.Parse<Everything>(bytes),
                    };
                    Console.WriteLine(BitConverter.ToString(message.ToByteArray()).Replace("-", "", StringComparison.Ordinal));
                }
                catch (FormatException)
                {
                    Console.WriteLine("malformed");
                }
            }
        }
    }
}
