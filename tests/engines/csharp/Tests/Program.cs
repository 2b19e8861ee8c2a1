using System;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;
using Evershard;

namespace Tests
{
    internal static class Program
    {
        private static readonly System.Collections.Generic.List<Client> s_clients = new();

        /// <summary>A client that <see cref="Run"/> polls.</summary>
        public static Client Connect(string url, ClientOptions? options = null)
        {
            s_clients.Add(new Client(url, options));
            return s_clients[^1];
        }

        public static void Check(bool holds, object? seen = null, [CallerFilePath] string file = "", [CallerLineNumber] int line = 0)
        {
            if (!holds)
            {
                throw new InvalidOperationException($"{file}:{line}: {seen}");
            }
        }

        public static async Task<EvershardException> Fails(Task task, Status status, string text = "")
        {
            var error = await Throws<EvershardException>(() => task);
            Check(error.Status == status && error.Message.Contains(text, StringComparison.Ordinal), $"{error.Status}: {error.Message}");
            return error;
        }

        public static async Task<T> Throws<T>(Func<Task> act)
            where T : Exception
        {
            try
            {
                await act();
            }
            catch (T error)
            {
                return error;
            }
            throw new InvalidOperationException($"no {typeof(T)} was thrown");
        }

        public static T Throws<T>(Action act)
            where T : Exception => Throws<T>(() =>
            {
                act();
                return Task.CompletedTask;
            }).Result;

        /// <summary>A game loop.</summary>
        public static void Run(Task test)
        {
            while (!test.IsCompleted)
            {
                Thread.Sleep(5);
                foreach (var client in s_clients.ToList().Where(client => !client.IsDisposed))
                {
                    client.Poll();
                }
            }
            test.GetAwaiter().GetResult();
        }

        private static void Main(string[] arguments)
        {
            Evershard.Protobuf.GeneratedMessages.Register();
            switch (arguments[0])
            {
                case "messages": Messages.Echo(); return;
                case "manual": Trader.Run(arguments[1]); break;
                case "abandon": Hosted.Abandon(arguments[1]); return;
                case "sample": Run(Sample.Play(arguments[1])); break;
                case "follow": Run(Sample.Follow(arguments[1])); break;
                case "hosted": Hosted.Play(arguments[1]); break;
                default:
                    Vectors.Pass();
                    Offline.Pass();
                    break;
            }
            Console.WriteLine("passed");
        }
    }
}
